import type { ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

export interface Reply {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
}

/** A reply whose body goes on for as long as the stream does. */
export interface StreamedReply extends Omit<Reply, 'body'> {
  readonly stream: Readable;
}

/** A reply is sent in place of the server's own. `stall` never answers, and `reset` cuts the connection. */
type Mishap = Reply | 'stall' | 'reset';

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only does work returns nothing.
type Maybe<T> = T | void | Promise<T | void>;

/**
 * A plain mishap keeps the request from the server. With `after` the server acts first, and the client waits for the
 * callback; it gets the server's reply unless that returns a mishap. `drop-reply` is a reset at that moment.
 */
export type Fault = Mishap | 'drop-reply' | { after(reply: Reply): Maybe<Mishap> };

/** Sees each request before the server does. It may do work first, such as a rival commit, and may return a fault. */
export type Interceptor<Request> = (request: Request) => Maybe<Fault>;

export interface Interceptable<Request> {
  /** Adds an interceptor, and returns the function that removes it. The first fault wins. */
  intercept(interceptor: Interceptor<Request>): () => void;
}

export interface Gate<Request> extends Interceptable<Request> {
  /** Takes a request past the interceptors to `act`. Returns what is to be sent, if anything. */
  pass<Own extends Reply | StreamedReply>(
    request: Request,
    response: ServerResponse,
    act: () => Promise<Own>,
  ): Promise<Own | Reply | undefined>;
}

export function createGate<Request>(): Gate<Request> {
  const interceptors = new Set<Interceptor<Request>>();
  return {
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
    async pass(request, response, act) {
      let fault: Fault | undefined;
      for (const interceptor of [...interceptors]) fault ??= (await interceptor(request)) ?? undefined;
      if (fault === undefined) return act();
      if (fault === 'drop-reply') fault = { after: () => 'reset' };
      if (typeof fault === 'string' || !('after' in fault)) return suffer(fault, response);
      const own = await act();
      const mishap = await fault.after(own);
      return mishap ? suffer(mishap, response) : own;
    },
  };
}

export async function send(response: ServerResponse, reply: Reply | StreamedReply): Promise<void> {
  response.writeHead(reply.status, reply.headers);
  if (!('stream' in reply)) return void response.end(reply.body);
  response.flushHeaders();
  // Either side may hang up, which ends the other too.
  await pipeline(reply.stream, response).catch(() => {});
}

function suffer(mishap: Mishap, response: ServerResponse): Reply | undefined {
  if (mishap === 'reset') response.destroy();
  return typeof mishap === 'object' ? mishap : undefined;
}
