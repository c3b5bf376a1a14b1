/** What a team may do in a repository, from least to most. */
export const roles = ['pull', 'triage', 'push', 'maintain', 'admin'] as const;
export type Role = (typeof roles)[number];

export const visibilities = ['private', 'internal', 'public'] as const;
export type Visibility = (typeof visibilities)[number];
