import { directFields } from '../spec/direct.js';
import { problem } from '../spec/problems.js';
import { bootstrapFields } from '../spec/spec.js';
import type { Finding } from './findings.js';
import { inherit, type Settings } from './settings.js';

/** A fleet may mix bootstraps and direct installs. Each inherits only the attributes of its method. */

export const fieldsOfMethod = { bootstrap: bootstrapFields, install: directFields } as const;
export type Method = keyof typeof fieldsOfMethod;

export function methodOf(shared: Settings, own: Settings): Method {
  return (own.get('method') ?? shared.get('method'))?.value === 'install' ? 'install' : 'bootstrap';
}

export function settingsFor(method: Method, shared: Settings, own: Settings): Settings {
  return new Map([...inherit(shared, own)].filter(([option]) => takes(method, option)));
}

/** Reports an invalid `method`, and settings that none of these methods uses. */
export function unusedSettings(settings: Settings, methods: readonly Method[]): Finding[] {
  return [...settings].flatMap(([option, { at, value }]): Finding[] => {
    if (value === null || value === undefined || option.includes('.')) return [];
    if (option === 'method')
      return Object.hasOwn(fieldsOfMethod, String(value))
        ? []
        : [{ at, ...problem(option, 'must be bootstrap or install') }];
    if (methods.length === 0 || methods.some((method) => takes(method, option))) return [];
    const needed = takes('install', option) ? 'install' : 'bootstrap';
    return [{ at, ...problem(option, `is only for clusters with method: ${needed}`, 'Set that, or leave this out.') }];
  });
}

function takes(method: Method, option: string): boolean {
  return Object.hasOwn(fieldsOfMethod[method], option.replace(/\..*/, ''));
}
