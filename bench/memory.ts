import { readdirSync, readFileSync } from 'node:fs';

const sampleEveryMs = 20;
/** PF_FORKNOEXEC: until it runs a program, a forked child shows its parent's memory as its own. */
const forkedOnly = 0x40;

/**
 * Samples the resident memory of the programs that the lab starts from now on, with all their descendants.
 * The returned function stops that, and gives the highest sum in bytes.
 */
export function watchMemory(): () => number {
  let known = new Map(processIds().map((id) => [id, false]));
  let peak = 0;

  const isWatched = (id: number): boolean => {
    let answer = known.get(id);
    if (answer === undefined) {
      const stat = statOf(id);
      // The lab gives each program a session. Our other children are the Git server's.
      answer = stat !== undefined && (stat.parent === process.pid ? stat.session === id : isWatched(stat.parent));
      known.set(id, answer);
    }
    return answer;
  };
  const timer = setInterval(() => {
    // Ids are reused, so those of ended processes are forgotten.
    known = new Map(processIds().map((id) => [id, isWatched(id)]));
    let sum = 0;
    for (const [id, watched] of known) if (watched) sum += residentBytes(id);
    peak = Math.max(peak, sum);
  }, sampleEveryMs);

  return () => {
    clearInterval(timer);
    return peak;
  };
}

function processIds(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

function residentBytes(id: number): number {
  const stat = statOf(id);
  if (!stat || stat.flags & forkedOnly) return 0;
  return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(read(id, 'status'))?.[1] ?? 0);
}

function statOf(id: number): { parent: number; session: number; flags: number } | undefined {
  const text = read(id, 'stat');
  if (!text) return undefined;
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  return { parent: Number(fields[1]), session: Number(fields[3]), flags: Number(fields[6]) };
}

/** Empty once the process has ended. */
function read(id: number, file: string): string {
  try {
    return readFileSync(`/proc/${id}/${file}`, 'utf8');
  } catch {
    return '';
  }
}
