/** Helpers for the tests, which `tests/frameworks/test_typescript.py` runs beside a real service. */

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Client } from "memory-client";

export type Step = (response: ServerResponse) => void;

export const newSpace = () => new Client(`space-${randomUUID()}`);
export const user = (content: string) => ({ role: "user" as const, content });

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

export async function indexed(memory: Client): Promise<void> {
  while ((await memory.status()).pending) await setTimeout(20);
}

export function answer(status: number, body: unknown, headers = {}): Step {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return (response) => response.writeHead(status, headers).end(text);
}

/** Serve one step a request. The real service cannot be made to fail on cue. */
export async function scripted(test: TestContext, ...steps: Step[]) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    response.setHeader("Connection", "close");
    request.resume().on("end", () => steps.shift()?.(response));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => new Promise((closed) => server.close(closed));
  test.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, stop };
}

/** The address of a server that has just been stopped. */
export async function stopped(test: TestContext): Promise<string> {
  const { url, stop } = await scripted(test);
  await stop();
  return url;
}
