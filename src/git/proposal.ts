import { createCommit } from './objects/commit.js';
import { editTree, moveFolder, type Writes } from './objects/edit-tree.js';
import type { NewObjects } from './objects/new-objects.js';
import { blobOf, checkSize, idOf } from './objects/object.js';
import { type Found, find, type Trees } from './objects/tree.js';
import type { Position, TipSnapshot } from './snapshot.js';
import type { Committer, Edit } from './types.js';

/** A prepared edit. It can be committed on any tree in which the paths that it read are unchanged. */
export class Proposal<Plan extends Edit = Edit> {
  readonly plan: Plan;
  readonly writes: Writes;
  readonly #committer: Committer;
  readonly #seen: ReadonlyMap<string, Found | undefined>;

  constructor(plan: Plan, committer: Committer, snapshot: TipSnapshot) {
    const writes = new Map<string, string | null>();
    for (const path of plan.move ? [plan.move.from, plan.move.to] : []) snapshot.lookUp(path);
    for (const [path, text] of plan.files) {
      snapshot.lookUp(path);
      checkSize(Buffer.byteLength(text ?? ''), path);
      writes.set(path, text === null ? null : idOf(blobOf(text)));
    }
    this.plan = plan;
    this.writes = writes;
    this.#committer = committer;
    this.#seen = snapshot.seen;
  }

  holdsIn(trees: Trees, root: string): boolean {
    return [...this.#seen].every(([path, seen]) => {
      const found = find(trees, root, path);
      return found?.id === seen?.id && found?.type === seen?.type && found?.path === seen?.path;
    });
  }

  isAppliedIn(trees: Trees, root: string): boolean {
    return [...this.writes].every(([path, blob]) => {
      const found = find(trees, root, path);
      return found?.path === path ? found.type === 'file' && found.id === blob : blob === null;
    });
  }

  /** `supersedes` becomes the first parent. The tree is built from `parent` alone. */
  async commitOn(
    parent: Position,
    objects: NewObjects,
    supersedes?: string,
  ): Promise<Position & { readonly commit: string }> {
    const { move } = this.plan;
    objects.hasMovedFolder ||= move !== undefined;
    const tree = editTree(objects, move ? moveFolder(objects, parent.tree, move) : parent.tree, this.writes);
    for (const text of this.plan.files.values()) if (text !== null) objects.add(blobOf(text));
    const parents = [...new Set([supersedes, parent.commit])].filter((id) => id !== undefined);
    const commit = await createCommit({ ...this.#committer, tree, parents, message: this.plan.message });
    return { commit: objects.add(commit), tree };
  }
}
