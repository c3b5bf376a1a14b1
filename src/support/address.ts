export interface Address {
  readonly host: string;
  readonly port: number;
}

/** The host name, without the brackets around an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

/** The address of an http, https or socks5 URL. */
export function addressOf(url: URL): Address {
  return { host: hostOf(url), port: Number(url.port || ({ 'http:': 80, 'https:': 443 }[url.protocol] ?? 1080)) };
}
