import { generateKeyPairSync, sign, X509Certificate } from 'node:crypto';

export interface Identity {
  readonly certificate: X509Certificate;
  /** PEM. */
  readonly privateKey: string;
}

const tags = {
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  objectId: 0x06,
  text: 0x0c,
  shortTime: 0x17,
  longTime: 0x18,
  sequence: 0x30,
  set: 0x31,
  dnsName: 0x82,
  version: 0xa0,
  extensions: 0xa3,
} as const;

const objectIds = { ecdsaWithSha256: '2a8648ce3d040302', commonName: '550403', subjectAltName: '551d11' } as const;

/**
 * A self-signed P-256 certificate for `localhost`, the name that Terraform expects. Node can read
 * certificates but not write them, and loading a library for it would slow every start of the provider.
 */
export function createIdentity(): Identity {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const host = Buffer.from('localhost');
  const algorithm = sequence(objectId('ecdsaWithSha256'));
  const name = sequence(der('set', sequence(objectId('commonName'), der('text', host))));
  const altName = sequence(objectId('subjectAltName'), der('octets', sequence(der('dnsName', host))));
  // The key dies with the process, so the dates protect nothing; these are valid whatever the clock says.
  const validity = sequence(
    der('shortTime', Buffer.from('700101000000Z')),
    der('longTime', Buffer.from('99991231235959Z')),
  );
  const version3 = der('version', der('integer', Buffer.of(2)));
  const serialNumber = der('integer', Buffer.of(1));
  const body = sequence(
    version3,
    serialNumber,
    algorithm,
    name,
    validity,
    name,
    publicKey.export({ type: 'spki', format: 'der' }),
    der('extensions', sequence(altName)),
  );
  const signature = der('bits', Buffer.of(0), sign('sha256', body, privateKey));
  return {
    certificate: new X509Certificate(sequence(body, algorithm, signature)),
    privateKey: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}

function sequence(...items: readonly Buffer[]): Buffer {
  return der('sequence', ...items);
}

function objectId(name: keyof typeof objectIds): Buffer {
  return der('objectId', Buffer.from(objectIds[name], 'hex'));
}

/** A tag, the length in its shortest form, and up to 64 KiB of content. */
function der(tag: keyof typeof tags, ...parts: readonly Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const { length } = content;
  const digits = length < 0x100 ? [length] : [length >> 8, length & 0xff];
  const prefix = length < 0x80 ? [] : [0x80 + digits.length];
  return Buffer.concat([Buffer.of(tags[tag], ...prefix, ...digits), content]);
}
