// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { expect, test } from 'vitest';
import { envsubst } from '../../../src/flux/kustomize/envsubst.js';
import { substitute } from '../../../src/flux/kustomize/variables.js';
import { outputOf } from '../../lab/processes.js';
import { program } from '../../lab/programs.js';
import { seeded } from '../../support/random.js';

const values = { a: 'Prod-eu.example.org', b: 'eu', empty: '', n: '2', path: 'x/y/x', wide: 'Ünï' };
const ours = (text: string) => envsubst(text, (name) => values[name] ?? '');
const real = async (input: string) => outputOf(await program('flux'), ['envsubst'], { input, env: values });

test('generated references give what the real `flux envsubst` gives', async () => {
  const random = seeded('envsubst');
  const word = (depth: number) =>
    depth < 2 && random.chance(0.2)
      ? reference(depth + 1)
      : random.pick(['eu', '*', '*.', '.*', '-*', '?', '[A-P]*', 'x', '.', 'org', 'Prod', '$$', 'a b']);
  const reference = (depth = 0) => {
    const name = random.pick([...Object.keys(values), 'unset']);
    const forms = [
      () => random.pick(['', ',', ',,', '^', '^^']),
      () =>
        random.pick(['=', ':=', ':-', ':?', ':+']) +
        random.pick([() => '', () => word(depth), () => word(depth) + word(depth)])(),
      // Flux trims and cuts bytes, and may split a character.
      () => (name === 'wide' ? '' : random.pick(['#', '##', '%', '%%']) + word(depth)),
      () => (name === 'wide' ? '' : random.pick([':1', ':${n}', ':0:4', ':3:${n}', ':40', ':x', ': -2', ':2:99'])),
      () =>
        `${random.pick(['/', '//', '/#', '/%'])}${random.pick([word(depth), '\\/'])}/${random.pick(['', word(depth), '\\/'])}`,
    ];
    return random.chance(0.05) ? `\${#${name}}` : `\${${name}${random.pick(forms)()}}`;
  };
  const lines = Array.from(
    { length: 2000 },
    () => random.pick(['', '$', '$$', 'x', '$a ', '\\']) + reference() + random.pick(['', '}', '$']),
  );
  const theirs = (await real(`${lines.join('\n')}\n`)).split('\n');
  expect(
    lines.flatMap((line, index) => (ours(line) === theirs[index] ? [] : [[line, ours(line), theirs[index]]])),
  ).toEqual([]);
});

test.each(['${a-b}', '${a', '${}', '${a/b}', '${a#}', '${a b}', '${a#x${b}}', '${.a}'])(
  '%s is an error for both',
  async (text) => {
    await expect(real(`${text}\n`)).rejects.toThrow('✗');
    expect(() => ours(text)).toThrow('malformed');
  },
);

test.each([
  ['a text', `\${a${'//x/${a'.repeat(8)}${'}'.repeat(9)}`, 'more than 4 MiB'],
  ['a build', Array(100).fill('"${a//x/${a}}"'), 'more than 64 MiB'],
  ['nesting', `${'${b:='.repeat(60)}${'}'.repeat(60)}`, 'more than 50 deep'],
])('there is a limit on %s', (_name, data, message) => {
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'big' }, data };
  expect(() => substitute([object], { values: { a: 'x'.repeat(1000) }, unread: [] })).toThrow(message);
});
