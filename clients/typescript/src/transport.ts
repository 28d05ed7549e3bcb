/** Sends calls, retries those that it is safe to, and reads their answers. */

import {
  errorFor,
  MemoryServiceError,
  RateLimitedError,
  retryAfter,
  SetupError,
  TemporaryError,
  UnavailableError,
  unexpected,
} from "./errors.js";
import { type Call, queryString } from "./requests.js";
import type { Json } from "./types.js";

export interface ClientOptions {
  /** Defaults to `MEMORY_URL` in the environment, and then to http://127.0.0.1:8700. */
  url?: string;
  /** Defaults to `MEMORY_API_KEY` in the environment. */
  apiKey?: string;
  /** How long an attempt may wait. The default, 90,000, outlasts the minute that `wait` may take. */
  timeoutMs?: number;
  /** How many times to try again. The default is 2. */
  retries?: number;
  /** Cancels the client's calls, which then throw the signal's reason. */
  signal?: AbortSignal;
  fetch?: typeof fetch;
}

export interface Answer<T> {
  status: number;
  headers: Headers;
  body: T;
}

const LONGEST_PAUSE_SECONDS = 60;
// Node's and Bun's codes for a connection that was never made. A browser gives no reason.
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ConnectionRefused)$/;

export class Transport {
  readonly #url: URL;
  readonly #headers: Record<string, string>;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    const environment = globalThis.process?.env ?? {};
    this.#url = checkedUrl(options.url || environment.MEMORY_URL || "http://127.0.0.1:8700");
    this.#headers = headersFor(options.apiKey ?? environment.MEMORY_API_KEY ?? "");
    this.#options = options;
  }

  /** Send a call. Its answer is JSON with the field `expected`, or is empty if none is named. */
  send<T>(call: Call, expected?: keyof T & string): Promise<Answer<T>> {
    return this.#retrying(call, async (response) => {
      const text = await response.text();
      const body = parsed(text);
      if (expected ? body?.[expected] === undefined : text && !body) {
        throw new MemoryServiceError(unexpected(response, this.#url.origin));
      }
      return { status: response.status, headers: response.headers, body: body as T };
    });
  }

  /** Yield a list's items, fetching pages as they are needed. */
  async *list<T>(path: string, query: object = {}): AsyncGenerator<T> {
    let cursor: string | null = null;
    do {
      const call: Call = { method: "GET", path, query: { ...query, cursor } };
      const { body } = await this.send<{ items: T[]; next: string | null }>(call, "items");
      yield* body.items;
      cursor = body.next;
    } while (cursor);
  }

  /** Yield the lines of an answer as they arrive. The time-out applies to each wait for more. */
  async *lines(call: Call): AsyncGenerator<string> {
    const { body } = await this.#retrying(call, async (response) => response);
    if (!body) return;
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    try {
      let unfinished = "";
      while (true) {
        const { done, value } = await this.#limited(call, (signal) =>
          Promise.race([reader.read(), rejectOnAbort(signal)]),
        );
        if (done) return;
        const lines = value.split("\n");
        lines[0] = unfinished + lines[0];
        unfinished = lines.pop() ?? "";
        yield* lines;
      }
    } finally {
      await reader.cancel().catch(() => {}); // a stream that failed has been reported already
    }
  }

  async #retrying<T>(call: Call, read: (response: Response) => Promise<T>): Promise<T> {
    const { fetch = globalThis.fetch, retries = 2, signal: cancel } = this.#options;
    const url = this.#url.href.replace(/\/+$/, "") + call.path + queryString(call.query);
    const headers = { ...this.#headers, ...call.headers };
    for (let attempt = 0; ; attempt++) {
      let asked: number | undefined;
      try {
        return await this.#limited(call, async (signal) => {
          // Following a redirect could turn a write into a read that succeeds.
          const request = { method: call.method, headers, body: call.body, signal };
          const response = await fetch(url, { ...request, redirect: "manual" });
          if (response.ok) return read(response);
          asked = retryAfter(response);
          throw errorFor(response, await response.text(), this.#url.origin);
        });
      } catch (error) {
        const seconds = asked ?? Math.min(0.5 * 2 ** attempt, 8) * (0.5 + Math.random() / 2);
        if (attempt >= retries || seconds > LONGEST_PAUSE_SECONDS || !mayRetry(call, error)) {
          throw error;
        }
        await pause(seconds, cancel);
      }
    }
  }

  /** Run one wait on the network under the time-out, and translate its failure. */
  async #limited<T>(call: Call, wait: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { timeoutMs = 90_000, signal: cancel } = this.#options;
    cancel?.throwIfAborted();
    const controller = new AbortController();
    const abort = () => controller.abort(new Error(`timed out after ${timeoutMs} ms`));
    const timer = call.noTimeout ? undefined : setTimeout(abort, Math.min(timeoutMs, 2 ** 31 - 1));
    cancel?.addEventListener("abort", abort);
    try {
      return await wait(controller.signal);
    } catch (cause) {
      cancel?.throwIfAborted();
      if (cause instanceof MemoryServiceError) throw cause;
      throw new UnavailableError(whyNoAnswer(cause, this.#url.origin), { cause });
    } finally {
      clearTimeout(timer);
      cancel?.removeEventListener("abort", abort);
    }
  }
}

/** Read a JSON object, or nothing if the text is not one. */
export function parsed(text: string): Json | undefined {
  try {
    const value = JSON.parse(text);
    return value && typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Say whether trying again is of use, and cannot do anything twice. */
function mayRetry(call: Call, error: unknown): boolean {
  if (!(error instanceof TemporaryError)) return false;
  const ignored = error instanceof RateLimitedError || NEVER_SENT.test(rootCause(error).code ?? "");
  return ignored || call.repeatable || call.method === "GET";
}

function rootCause(error: unknown): { code?: string; message?: string } {
  if (!(error instanceof Error)) return { message: String(error) };
  return error.cause ? rootCause(error.cause) : error;
}

function whyNoAnswer(error: unknown, origin: string): string {
  const { code = "", message } = rootCause(error);
  if (NEVER_SENT.test(code)) {
    const fix = "Start it with `memory-service serve`, or set MEMORY_URL.";
    return `Cannot reach the service at ${origin} (${code}). ${fix}`;
  }
  return `The service at ${origin} gave no complete answer (${message}).`;
}

function rejectOnAbort(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
}

/** Wait, but no longer than until the caller cancels. */
function pause(seconds: number, cancel: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      cancel?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, seconds * 1000);
    cancel?.addEventListener("abort", end);
  });
}

function checkedUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.password || url.search || url.hash) {
    throw new SetupError("The service's URL (MEMORY_URL) must look like http://127.0.0.1:8700.");
  }
  return url;
}

function headersFor(apiKey: string): Record<string, string> {
  const key = apiKey.trim();
  if (!/^[ -~]*$/.test(key)) {
    throw new SetupError("The key (MEMORY_API_KEY) may hold only printable ASCII characters.");
  }
  return { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
}
