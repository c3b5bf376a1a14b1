/** An expression, as opposed to a string. */
export class Expression {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export function hcl(value: unknown): string {
  if (value instanceof Expression) return value.text;
  if (typeof value === 'string') return JSON.stringify(value).replace(/([$%])\{/g, '$1$1{');
  if (Array.isArray(value)) return `[${value.map(hcl).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return String(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{\n${entries.map(([name, item]) => `${/^\w+$/.test(name) ? name : hcl(name)} = ${hcl(item)}\n`).join('')}}`;
}

/** A root module with one provider block and one `flux_bootstrap_git.this`. */
export function fluxModule(provider: object, resource: object, source = 'fluxstrap/flux'): string {
  return [
    `terraform {\nrequired_providers {\nflux = ${hcl({ source })}\n}\n}`,
    `provider "flux" ${hcl(provider)}`,
    `resource "flux_bootstrap_git" "this" ${hcl(resource)}\n`,
  ].join('\n');
}
