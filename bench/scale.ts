export interface Scale {
  /** What the fleet repository holds. */
  readonly clusters: number;
  readonly apps: number;
  readonly commits: { readonly long: number; readonly huge: number };
  /** How often each of our short runs is made. Odd, so that the median is a real run. */
  readonly repeats: number;
  /** How many bootstraps meet the busy branch, and how many of them run at a time. */
  readonly busy: { readonly installs: number; readonly atOnce: number };
  readonly processes: { readonly few: number; readonly many: number };
  readonly fleet: { readonly few: number; readonly many: number };
  /** The entries of two fleet files, and how many installs they lead to. */
  readonly entries: { readonly few: number; readonly many: number; readonly installs: number };
  readonly planned: number;
  /** The Kustomizations of a cluster that gets a new branch, and how many of them differ there. */
  readonly branch: { readonly kustomizations: number; readonly differing: number };
  /** The objects that one forecast lists, a multiple of 21, and the Kustomizations that another passes over. */
  readonly forecast: { readonly deletions: number; readonly kustomizations: number };
  /** The HelmReleases of the cluster on which `diff` meets its peers. */
  readonly releases: number;
  /** The Kustomizations of a Flux that is uninstalled. */
  readonly uninstalled: number;
  /** How many API servers the rows with many installs use. */
  readonly apiServers: number;
  /** Whether one cluster serves every run, which saves a smoke run most of its time. */
  readonly reusesCluster: boolean;
}

export const scales = {
  full: {
    clusters: 500,
    apps: 2000,
    commits: { long: 30_000, huge: 300_000 },
    repeats: 3,
    busy: { installs: 20, atOnce: 4 },
    processes: { few: 20, many: 200 },
    fleet: { few: 20, many: 200 },
    entries: { few: 100, many: 1000, installs: 20 },
    planned: 100,
    branch: { kustomizations: 300, differing: 10 },
    forecast: { deletions: 21_000, kustomizations: 1000 },
    releases: 50,
    uninstalled: 3000,
    apiServers: 3,
    reusesCluster: false,
  },
  small: {
    clusters: 5,
    apps: 100,
    commits: { long: 300, huge: 3000 },
    repeats: 1,
    busy: { installs: 2, atOnce: 2 },
    processes: { few: 2, many: 3 },
    fleet: { few: 2, many: 4 },
    entries: { few: 4, many: 40, installs: 2 },
    planned: 3,
    branch: { kustomizations: 12, differing: 2 },
    forecast: { deletions: 420, kustomizations: 20 },
    releases: 3,
    uninstalled: 60,
    apiServers: 1,
    reusesCluster: true,
  },
} as const satisfies Record<string, Scale>;
