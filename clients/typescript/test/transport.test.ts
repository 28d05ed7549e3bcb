import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, InvalidError, SetupError, UnavailableError } from "memory-client";
import { all, answer, type Step, scripted, stopped } from "./support.js";

const NOW = { "Retry-After": "0" };
const BUSY = answer(503, { detail: "The database is down." }, NOW);
const hangUp: Step = (response) => response.destroy();
const stall: Step = () => {};

test("a write is retried under one idempotency key, and the next has another", async (t) => {
  const stored = answer(202, { id: "n1", redacted: 0 }, { "X-Memory-Added": "1" });
  const { url, requests } = await scripted(t, hangUp, BUSY, stored, stored);
  const memory = new Client("ann", { url });
  assert.deepEqual(await memory.remember("x"), { ids: ["n1"], added: 1, redacted: 0 });
  await memory.remember("x");
  const keys = requests.map((request) => request.headers["idempotency-key"]);
  assert.deepEqual(
    keys.map((key) => key === keys[0]),
    [true, true, true, false],
  );
});

test("a change that may have been made is not sent again", async (t) => {
  const changes = [
    (memory: Client) => memory.appendToBlock("tasks", "x"),
    (memory: Client) => memory.callTool("remember", {}),
    (memory: Client) => memory.forgetSession("s"),
    (memory: Client) => memory.forgetMatching({ q: "x" }),
    (memory: Client) => memory.edit("m", { text: "x" }),
  ];
  for (const change of changes) {
    for (const failure of [BUSY, hangUp]) {
      const { url, requests } = await scripted(t, failure, failure, failure);
      await assert.rejects(change(new Client("ann", { url })), UnavailableError);
      assert.equal(requests.length, 1);
    }
  }
});

test("any change is sent again after a 429, or if no connection was made", async (t) => {
  const { url, requests } = await scripted(t, answer(429, {}, NOW), answer(204, ""));
  const addresses = [await stopped(t), url, url];
  const moving: typeof fetch = (_, request) => fetch(addresses.shift() ?? "", request);
  await new Client("ann", { url, fetch: moving }).forgetSpace();
  assert.equal(requests.length, 2);
});

test("retries end, and a long pause is left to the caller", async (t) => {
  const later = answer(429, { detail: "Slow down." }, { "Retry-After": "61" });
  const { url, requests } = await scripted(t, BUSY, BUSY, BUSY, later);
  const memory = new Client("ann", { url });
  await assert.rejects(memory.status(), { detail: "The database is down." });
  await assert.rejects(memory.status(), { name: "RateLimitedError", retry_after: 61 });
  assert.equal(requests.length, 4);
});

test("a service that is down or silent is named", async (t) => {
  const down = new Client("ann", { url: await stopped(t), retries: 0 });
  await assert.rejects(down.status(), /UnavailableError: Cannot reach the service at http/);
  const { url } = await scripted(t, stall, (response) => response.write("{"));
  const silent = new Client("ann", { url, retries: 0, timeoutMs: 50 });
  await assert.rejects(silent.status(), /UnavailableError.*timed out after 50 ms/);
  await assert.rejects(all(silent.export()), /UnavailableError.*timed out after 50 ms/);
});

test("a signal cancels a request, and the pause before a retry", { timeout: 30_000 }, async (t) => {
  for (const step of [stall, answer(503, {}, { "Retry-After": "60" })]) {
    const [controller, reason] = [new AbortController(), new Error("Enough.")];
    const { url, requests } = await scripted(t, (response) => {
      step(response);
      setTimeout(() => controller.abort(reason), 50);
    });
    await assert.rejects(new Client("ann", { url }).withSignal(controller.signal).status(), reason);
    assert.equal(requests.length, 1);
  }
});

test("another server's answer is never taken for a result", async (t) => {
  const [page, moved] = [answer(200, "<html>\n"), answer(302, "", { Location: "/elsewhere" })];
  const { url, requests } = await scripted(t, page, page, page, answer(200, {}), moved);
  const memory = new Client("ann", { url: `${url}/memory/` });
  await assert.rejects(memory.recall("x"), /check the URL/);
  await assert.rejects(memory.forgetSpace(), /check the URL/);
  await assert.rejects(all(memory.export()), /check the URL/);
  await assert.rejects(all(memory.sessions()), /check the URL/);
  await assert.rejects(memory.remember("x"), /answered 302/);
  assert.equal(requests[0].url, "/memory/v1/spaces/ann/recall");
});

test("an export is read across chunks, and one that is cut off throws", async (t) => {
  const bytes = Buffer.from('{"type":"memory","text":"é"}\n{"type":"end"}\n');
  const inBytes = async () =>
    new Response(
      new ReadableStream({
        start(controller) {
          for (const byte of bytes) controller.enqueue(Uint8Array.of(byte));
          controller.close();
        },
      }),
    );
  const records = await all(new Client("ann", { fetch: inBytes }).export());
  assert.deepEqual(records, [{ type: "memory", text: "é" }, { type: "end" }]);

  const { url } = await scripted(t, answer(200, '{"type":"space"}\n{"type":"mem'));
  await assert.rejects(all(new Client("ann", { url }).export()), /UnavailableError.*cut off/);
});

test("what would be misread is never sent", async (t) => {
  const { url, requests } = await scripted(t);
  const memory = new Client("ann", { url });
  for (const id of ["", ".", "..", "a/b", "a\n", "\ud800", "x".repeat(201), undefined]) {
    await assert.rejects(memory.forget(id as string), { name: "InvalidError", field: "id" });
  }
  await assert.rejects(memory.configure({ retention_days: Number.NaN }), InvalidError);
  await assert.rejects(memory.forgetMatching({ filter: { until: new Date("?") } }), InvalidError);
  await assert.rejects(memory.forgetMatching({ q: "x", filter: { session: undefined } }), {
    field: "filter.session",
  });
  await assert.rejects(memory.forgetMatching({ q: "x", ids: undefined }), { field: "ids" });
  await assert.rejects(memory.remember("x", { metadata: { n: 1n } }), InvalidError);
  assert.equal(requests.length, 0);
});

test("a malformed URL or key names its setting", () => {
  for (const url of ["localhost:8700", "ftp://x", "http://", "http://x:99999", "http://a:b@x"]) {
    assert.throws(() => new Client("ann", { url }), /SetupError.*MEMORY_URL/);
  }
  assert.throws(() => new Client("ann", { apiKey: "a\nb" }), SetupError);
});
