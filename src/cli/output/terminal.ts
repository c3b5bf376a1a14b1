import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { styleText } from 'node:util';
import { type Explanation, explain } from '../../support/errors.js';
import type { ProgressEvent } from '../../support/operation.js';

export interface TerminalOptions {
  readonly verbose: boolean;
  /** Replaces the names of library options in a text with the names of flags. */
  readonly reword: (text: string) => string;
}

export type Colour = Parameters<typeof styleText>[0];

interface Step {
  readonly message: string;
  readonly since: number;
  /** Returns at most `rows` lines to show below the message. */
  readonly details: ((rows: number) => readonly string[]) | undefined;
}

const frames = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** Progress and questions go to standard error, live on a terminal and as plain lines elsewhere. */
export class Terminal {
  readonly isLive: boolean = process.stderr.isTTY && process.env.TERM !== 'dumb';
  readonly reword: TerminalOptions['reword'];
  readonly #verbose: boolean;
  readonly #warnings = new Map<string, Explanation>();
  #step: Step | undefined;
  #height = 0;
  #spinner: NodeJS.Timeout | undefined;

  constructor({ verbose, reword }: TerminalOptions) {
    this.reword = reword;
    this.#verbose = verbose;
  }

  /** The warnings shown so far. */
  get warnings(): Explanation[] {
    return [...this.#warnings.values()];
  }

  show(event: ProgressEvent): void {
    if (event.type === 'step') this.begin(event.message);
    if (event.type === 'debug' && this.#verbose)
      this.#line(this.#paintProgress('dim', `  ${printable(event.message)}`));
    if (event.type === 'done') {
      this.stop();
      this.#line(`${this.#paintProgress('green', '✔')} ${printable(event.message)}`);
    }
    if (event.type === 'warning' && !this.#warnings.has(event.summary)) {
      this.#warnings.set(event.summary, event);
      this.#explain(this.#paintProgress('yellow', '⚠'), event);
    }
  }

  showError(explanation: Explanation): void {
    this.#explain(this.#paintProgress('red', '✗'), explanation);
  }

  /** Ends the live lines, and prints a result on standard output. */
  print(text: string): void {
    this.stop();
    process.stdout.write(`${text}\n`);
  }

  /** Colours text that is bound for standard output. */
  paint(colour: Colour, text: string): string {
    const { FORCE_COLOR, NO_COLOR, TERM } = process.env;
    const isWanted = FORCE_COLOR
      ? !['0', 'false'].includes(FORCE_COLOR)
      : process.stdout.isTTY && TERM !== 'dumb' && !NO_COLOR;
    return isWanted ? coloured(colour, text) : text;
  }

  /** Prints undefined as null, because programs that read the document rely on every key being present. */
  printJson(document: object): void {
    const reworded = (key: string, value: unknown): unknown =>
      typeof value === 'string' && ['summary', 'detail', 'remedy'].includes(key) ? this.reword(value) : (value ?? null);
    // JSON.stringify leaves these control characters as they are.
    const escaped = (character: string): string => `\\u00${character.charCodeAt(0).toString(16)}`;
    this.print(JSON.stringify(document, reworded, 2).replace(/[\u007f-\u009f]/g, escaped));
  }

  /** Reads a line from the user or a pipe. Returns undefined if input is closed. */
  async ask(question: string, { signal, secret }: { signal: AbortSignal; secret?: true }): Promise<string | undefined> {
    this.stop();
    process.stderr.write(`${question} `);
    const hides = secret === true && process.stdin.isTTY;
    const output = new Writable({ write: (_chunk, _encoding, done) => done() });
    const lines = createInterface({ input: process.stdin, output, terminal: hides, signal });
    lines.on('SIGINT', () => lines.close());
    const answer = await new Promise<string | undefined>((resolve) =>
      lines.once('line', resolve).once('close', resolve),
    );
    lines.close();
    if (hides || !process.stdin.isTTY) process.stderr.write('\n');
    return answer;
  }

  async confirm(question: string, signal: AbortSignal): Promise<boolean> {
    return /^y(es)?$/i.test((await this.ask(`${question} [y/N]`, { signal }))?.trim() ?? '');
  }

  /** Starts a step. On a terminal it stays live, with the lines that `details` gives below it. */
  begin(message: string, details?: Step['details']): void {
    if (!this.isLive) {
      this.#line(`► ${printable(message)}`);
      return;
    }
    this.stop();
    this.#step = { message, details, since: performance.now() };
    this.#spinner = setInterval(() => this.#draw(), 80).unref();
    this.#draw();
  }

  /** Ends the live lines. */
  stop(): void {
    if (this.#step) process.stderr.write(this.#eraser());
    clearInterval(this.#spinner);
    this.#step = undefined;
  }

  #draw(): void {
    if (!this.#step) return;
    const { message, details, since } = this.#step;
    const elapsed = performance.now() - since;
    const frame = this.#paintProgress('cyan', frames.charAt(Math.floor(elapsed / 80) % frames.length));
    // A line that wraps or scrolls off the screen could not be erased.
    const maxRows = Math.max((process.stderr.rows || 24) - 2, 0);
    const lines = [`${message} (${Math.floor(elapsed / 1000)}s)`, ...(details?.(maxRows) ?? [])].map((line) =>
      oneLine(line).slice(0, (process.stderr.columns || 80) - 3),
    );
    process.stderr.write(`${this.#eraser()}${frame} ${lines.join('\n  ')}`);
    this.#height = lines.length;
  }

  /** Clears the live lines one by one, upwards. tmux would copy a screen that is cleared at once into its history. */
  #eraser(): string {
    const height = this.#height;
    this.#height = 0;
    return height === 0 ? '' : `\r\x1b[K${'\x1b[A\x1b[K'.repeat(height - 1)}`;
  }

  #explain(mark: string, explanation: Explanation): void {
    const text = printable(this.reword(explain(explanation)));
    this.#line(`${mark} ${text.replaceAll('\n', '\n  ')}`);
  }

  #line(text: string): void {
    process.stderr.write(`${this.#eraser()}${text}\n`);
    this.#draw();
  }

  #paintProgress(colour: Colour, text: string): string {
    return this.isLive && !process.env.NO_COLOR ? coloured(colour, text) : text;
  }
}

/** By default `styleText` checks standard output for colour support, and does so differently in each runtime. */
function coloured(colour: Colour, text: string): string {
  return styleText(colour, text, { validateStream: false });
}

export function oneLine(text: string): string {
  return printable(text).replace(/[\n\t]+/g, ' ');
}

/** Server messages are printed, so control characters in them must not reach the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '');
}
