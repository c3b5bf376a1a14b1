// Written by hand, so that type checks need no build. scripts/embed-release.ts writes the module itself.
import type { Release } from './release.js';

export declare const release: Release | undefined;
