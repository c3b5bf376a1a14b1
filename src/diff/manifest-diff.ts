import { canonical } from '../flux/fields.js';
import { replacePlaceholders } from '../flux/placeholders.js';
import type { SecretValues } from '../flux/secrets.js';
import { mask, toYaml } from '../manifests/mask-manifests.js';
import { Masks } from '../manifests/masks.js';
import { isRecord, mapValues, omit } from '../support/data.js';
import { hunksOf } from '../support/hunks.js';
import type { KubeObject } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { escapeInvisible, firstLines } from '../support/wording.js';

const maxLines = 400;

/** Writes each diff once, however many clusters have it. */
export class ManifestDiffs {
  readonly #texts = new Map<string, string>();

  /** The hunks between two manifests, with every secret masked. */
  between(before: KubeObject | undefined, after: KubeObject | undefined, secrets: SecretValues | undefined): string {
    const masks = new Masks();
    const hide = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(hide);
      if (isRecord(value)) return mapValues(value, hide);
      return secrets?.isIn(String(value)) ? masks.hide(value) : value;
    };
    const shown = [before, after].map((object) => object && hide(mask(omit(object, ['sops']), masks)));
    return remember(this.#texts, JSON.stringify(shown), () => {
      const [old = '', next = ''] = shown.map((object) => (object ? toYaml(JSON.parse(canonical(object))) : ''));
      const lines = hunksOf(old, next).map((line) =>
        escapeInvisible(masks.finish(replacePlaceholders(line, '(unknown)'))),
      );
      return firstLines(lines, maxLines);
    });
  }
}
