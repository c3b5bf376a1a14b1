import { generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';

/** A certificate and its private key, both PEM. */
export interface Identity {
  readonly cert: string;
  readonly key: string;
}

export interface Authority {
  /** The authority's own certificate, PEM. */
  readonly ca: string;
  /** Valid for `localhost` and 127.0.0.1. */
  serverCertificate(): Identity;
  /** Kubernetes reads the common name as the user and the organisations as groups. */
  clientCertificate(user: string, groups?: readonly string[]): Identity;
}

/** A new certificate authority. Node can sign but not write X.509, so the few DER forms needed are below. */
export function createAuthority({ isIntermediate = false } = {}): Authority {
  const own = newKeys();
  const issuer = name(`lab authority ${randomBytes(4).toString('hex')}`);
  const self = { name: issuer, key: own.privateKey };
  // Nobody gets the certificate of an intermediate's root.
  const root = isIntermediate ? { name: name('lab root'), key: newKeys().privateKey } : self;
  const certify = (subject: Buffer, publicKey: KeyObject, extensions: Buffer[], by = self): string => {
    const day = 86_400_000;
    const algorithm = sequence(oid('ecdsaWithSha256'));
    const body = sequence(
      der(0xa0, der(0x02, Buffer.of(2))),
      der(0x02, Buffer.of(1), randomBytes(12)),
      algorithm,
      by.name,
      sequence(time(Date.now() - day), time(Date.now() + 30 * day)),
      subject,
      publicKey.export({ type: 'spki', format: 'der' }),
      der(0xa3, sequence(...extensions)),
    );
    const signed = sequence(body, algorithm, der(0x03, Buffer.of(0), sign('sha256', body, by.key)));
    const lines = signed.toString('base64').replace(/.{1,64}/g, '$&\n');
    return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
  };
  const issue = (subject: Buffer, extensions: Buffer[]): Identity => {
    const { publicKey, privateKey } = newKeys();
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    return { cert: certify(subject, publicKey, extensions), key };
  };
  const loopback = sequence(der(0x82, Buffer.from('localhost')), der(0x87, Buffer.of(127, 0, 0, 1)));
  return {
    ca: certify(
      issuer,
      own.publicKey,
      [
        extension('basicConstraints', sequence(der(0x01, Buffer.of(0xff)))),
        extension('keyUsage', der(0x03, Buffer.of(1, 0x06))),
      ],
      root,
    ),
    serverCertificate: () =>
      issue(name('localhost'), [
        extension('subjectAltName', loopback),
        extension('extendedKeyUsage', sequence(oid('serverAuth'))),
      ]),
    clientCertificate: (user, groups) =>
      issue(name(user, groups), [extension('extendedKeyUsage', sequence(oid('clientAuth')))]),
  };
}

const encodedOids = {
  ecdsaWithSha256: '2a8648ce3d040302',
  commonName: '550403',
  organisation: '55040a',
  keyUsage: '551d0f',
  subjectAltName: '551d11',
  basicConstraints: '551d13',
  extendedKeyUsage: '551d25',
  serverAuth: '2b06010505070301',
  clientAuth: '2b06010505070302',
};

type OidName = keyof typeof encodedOids;

function newKeys(): { publicKey: KeyObject; privateKey: KeyObject } {
  return generateKeyPairSync('ec', { namedCurve: 'P-256' });
}

function name(commonName: string, organisations: readonly string[] = []): Buffer {
  const part = (type: OidName, value: string): Buffer => der(0x31, sequence(oid(type), der(0x0c, Buffer.from(value))));
  return sequence(...organisations.map((value) => part('organisation', value)), part('commonName', commonName));
}

function extension(type: OidName, value: Buffer): Buffer {
  return sequence(oid(type), der(0x04, value));
}

function time(milliseconds: number): Buffer {
  return der(0x17, Buffer.from(`${new Date(milliseconds).toISOString().replace(/\D/g, '').slice(2, 14)}Z`));
}

function oid(type: OidName): Buffer {
  return der(0x06, Buffer.from(encodedOids[type], 'hex'));
}

function sequence(...parts: Buffer[]): Buffer {
  return der(0x30, ...parts);
}

function der(tag: number, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const size = content.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.of(tag, ...length), content]);
}

/** Reading the machine's folder of authorities, which no lab server needs, would double the cost of each git command. */
export const withoutSystemAuthorities = { GIT_SSL_CAPATH: '/nonexistent' } as const;
