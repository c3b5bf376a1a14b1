export interface Platform {
  /** Terraform's name for it. */
  readonly name: string;
  readonly os: 'linux' | 'darwin' | 'windows';
  readonly arch: 'amd64' | 'arm64';
  /** Bun's name for it. */
  readonly bun: string;
  /** Of the npm package that holds Bun for it. */
  readonly bunSha512: string;
  /** What the names of executables end in. */
  readonly suffix: string;
}

/** 1.3 cannot accept Terraform's client certificate, and 1.5 makes a zip half as large again. Run `npm run test:standalone` on a new one. */
export const bunVersion = '1.4.5';

const bunSha512: Readonly<Record<string, string>> = {
  linux_amd64: 'IWX9BELoGHAUtMonkeSaNaZwXzRk+oDw6Mk+HBFXd3KHYIBNBsIGRupMZPcgNoDbJpLu6gAJjIoIVPZtt1aJ1g==',
  linux_arm64: '4BXmsSKnjOrlGWqZV4x/oWa7AVoR+B6lCXddMzOAXBIm3t50eslg9wb66gmtW1AamEQ1l1CDvmmruysEhqOWMg==',
  darwin_amd64: 'qkLPMGHZM9NI6CeHTWwVezzmlo6cC4Ta7yUAjYIWXS366qQcOlcp75t2uZyiuVRBMPS0h9qE0tCcvCHGaFqjJg==',
  darwin_arm64: '4MIFXHmctH2EhAxLXm2/qxNtv17dFtLJylvaOCsrgq6KSqHTs6eW5YSrJjRbJxYUJaR901fsN8JfZOa+CsWpWQ==',
  windows_amd64: 'FNvply651vcE/GHgNWz6mZvhmkwBuu8Hw54oNzA+CQog+HW+542rXQmZqNHRkFxazD9L3xi+iTtvO3engAgJfw==',
};

export const platforms: readonly Platform[] = Object.entries(bunSha512).map(([name, sha512]) => {
  const [os, arch] = name.split('_') as [Platform['os'], Platform['arch']];
  const bun = `${os}-${arch === 'amd64' ? 'x64' : 'arm64'}`;
  return { name, os, arch, bun, bunSha512: sha512, suffix: os === 'windows' ? '.exe' : '' };
});

export function platformNamed(name: string): Platform {
  const found = platforms.find((platform) => platform.name === name);
  if (found) return found;
  throw new Error(`${name} is not a platform. Choose from ${platforms.map((each) => each.name).join(', ')}.`);
}

export function hostPlatform(): Platform {
  return platformNamed(`${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`);
}
