export interface Platform {
  /** Terraform's name for it, with `_musl` for Alpine. */
  readonly name: string;
  readonly os: 'linux' | 'darwin' | 'windows';
  readonly arch: 'amd64' | 'arm64';
  readonly isMusl: boolean;
  /** Bun's and conda-forge's names for it. */
  readonly bun: string;
  readonly conda: string;
  /** Of the npm package that holds Bun for it. */
  readonly bunSha512: string;
  /** What the names of executables end in. */
  readonly suffix: string;
}

/** An older Bun cannot accept Terraform's client certificate. */
export const bunVersion = '1.5.0';

const bunSha512: Readonly<Record<string, string>> = {
  linux_amd64: 'D42dKQKqEJGGJ7ECSHkF8BV2M/nTP6ZJPr1p1ph3LHo79R4WPicLRDewd9O7yLRnExExNmr033YebWE8INHAPg==',
  linux_arm64: '2wuCl4uzDRyEcce91YcO/znzgCJPHNQ4tWp8tA24hreFW0jVlOwochNZ4ikPQ7rLFuh13ZpnWj766m3JcrVYhQ==',
  linux_amd64_musl: 'GMoAjsyAqgmE/8oOvyzs836TnfCbdzm3lH1ydY8W3SfttCw8WyfgrN/NSGep9umWH9wNYsjxHNv/IBXpDgTarA==',
  linux_arm64_musl: 'uHMFw7IYa4SdOzGx2VOspHzhfnokhjDzijTBIXmLDLMlhruztINa8fPrglLXcO+NW72EczF1u/Uh6mFKs+tizQ==',
  darwin_amd64: '89GflEv5byPV6J6z+Zxu0l6HOxoNp69bY1gDezNp9Cxjb1Oy+ZHf8+9XrOfEdPxgAItKGsQBzaJTGtHdFYEJRg==',
  darwin_arm64: '4TxAYZCfVYcbjWLSCJQHnSHy6MO+XcVeyntguKYiUZfuYsQAVb3M0urLb4e6GkUosL6r3hfbZUwvjKTiG3uNNQ==',
  windows_amd64: '9iCXtcNoh0fpbjttB6ee1m2nAJ2RNQSWbL4gW9DYW5NQfn61Twx/y3E3Ht5vlyD5eN3DKd5DaNJjkhy/IZ3+Fg==',
};

export const platforms: readonly Platform[] = Object.entries(bunSha512).map(([name, sha512]) => {
  const [os, arch, musl] = name.split('_') as [Platform['os'], Platform['arch'], string?];
  const condaArch = arch === 'amd64' ? '64' : os === 'linux' ? 'aarch64' : 'arm64';
  return {
    name,
    os,
    arch,
    isMusl: musl !== undefined,
    bun: [os, arch === 'amd64' ? 'x64' : 'arm64', musl].filter(Boolean).join('-'),
    conda: `${{ linux: 'linux', darwin: 'osx', windows: 'win' }[os]}-${condaArch}`,
    bunSha512: sha512,
    suffix: os === 'windows' ? '.exe' : '',
  };
});

export function platformNamed(name: string): Platform {
  const found = platforms.find((platform) => platform.name === name);
  if (found) return found;
  throw new Error(`${name} is not a platform. Choose from ${platforms.map((each) => each.name).join(', ')}.`);
}

export function hostPlatform(): Platform {
  return platformNamed(`${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`);
}
