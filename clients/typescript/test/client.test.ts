import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Client,
  ConflictError,
  InvalidError,
  NotFoundError,
  StaleError,
  UnauthorizedError,
} from "memory-client";
import { all, newSpace, user } from "./support.js";

const texts = (memories: { text: string }[]) => memories.map((memory) => memory.text);

test("what is said is recalled, and goes into a prompt", async () => {
  const memory = newSpace();
  const said = { ...user("I moved to Porto."), id: "m1", created_at: new Date("2024-03-04") };
  const written = await memory.add("monday", [said], { wait: true });
  assert.deepEqual(written, { ids: ["m1"], added: 1, redacted: 0 });
  assert.equal((await memory.add("monday", [said])).added, 0);

  const found = await memory.recall("Where do I live?", { raw: true, now: new Date() });
  assert.match(found.context, /2024-03-04.*I moved to Porto/);
  assert.equal(found.snippets[0]?.text, "I moved to Porto.");
  const prompt = await memory.context("monday", "And you?", { system: "Hi.", format: "anthropic" });
  assert.equal(prompt.system, "Hi.");
  assert.match(JSON.stringify(prompt.messages), /Porto.*And you\?/);
});

test("a list fetches its pages as they are needed", async () => {
  let requests = 0;
  const counting: typeof fetch = (...request) => {
    requests++;
    return fetch(...request);
  };
  const memory = new Client(newSpace().space, { fetch: counting });
  const said = ["a", "b", "c", "d", "e"];
  const { ids } = await memory.add("s", said.map(user));
  const turns = memory.messages("s", { limit: 2 });
  assert.equal((await turns.next()).value?.text, "a");
  assert.equal(requests, 2);
  assert.deepEqual(texts(await all(turns)), said.slice(1));
  assert.equal(requests, 4);
  assert.deepEqual(texts(await all(memory.around(ids[2], { before: 1, after: 0 }))), ["b", "c"]);
});

test("memories are found by text, time and metadata", async () => {
  const memory = newSpace();
  await memory.remember("Dana & co", { metadata: { n: 1 }, created_at: new Date("2020-01-01") });
  await memory.remember("dana again", { metadata: { n: 5 }, kind: "episodic", imported: true });
  const listed = async (options: Parameters<Client["memories"]>[0]) =>
    texts(await all(memory.memories(options)));

  assert.deepEqual(await listed({ q: "DANA", order: "desc" }), ["dana again", "Dana & co"]);
  assert.deepEqual(await listed({ q: "a & c" }), ["Dana & co"]);
  assert.deepEqual(await listed({ filter: { metadata: { n: { gt: 1 } } } }), ["dana again"]);
  assert.deepEqual(await listed({ filter: { until: new Date("2021-01-01") } }), ["Dana & co"]);
  assert.equal((await listed({ filter: { kinds: ["semantic", "episodic"] } })).length, 2);
  await assert.rejects(listed({ filter: { kinds: [] } }), InvalidError);
  assert.equal((await all(memory.memories()))[1].origin, "import");
});

test("a subject is previewed, and then forgotten", async () => {
  const memory = newSpace();
  const { ids } = await memory.add("s", [user("Dana rang."), user("It rained.")]);
  const preview = await memory.forgetMatching({ q: "dana", dry_run: true, wait: true });
  assert.deepEqual(preview, { count: 1, ids: [ids[0]], kept: [], bytes_gone: false });
  assert.equal((await memory.forgetMatching({ q: "dana", wait: true })).bytes_gone, true);
  assert.deepEqual(texts(await all(memory.memories())), ["It rained."]);
  await assert.rejects(memory.forgetMatching({}), InvalidError);
});

test("a memory with an awkward id is read, edited and erased", async () => {
  const [memory, id] = [newSpace(), "a b?c#d%2F&é😀"];
  await memory.remember("one\ntwo", { id });
  assert.equal((await memory.read(id, { grep: "two" })).matches[0].line, 2);
  await memory.edit(id, { text: "three" });
  assert.equal((await memory.get(id)).text, "three");
  assert.equal(await memory.forget(id), false);
  await assert.rejects(memory.get(id), NotFoundError);
});

test("sessions and spaces are listed, set up and erased", async () => {
  const memory = newSpace();
  await memory.add("a", [user("Call me Sam.")], { wait: true });
  await memory.add("b", [user("Hello.")]);
  await memory.setTitle("b", "Greeting");
  assert.equal((await all(memory.sessions({ order: "recent" })))[0].title, "Greeting");
  assert.ok((await all(memory.forSpace("other").spaces())).includes(memory.space));
  assert.equal((await memory.configure({ timezone: "Asia/Tokyo" })).timezone, "Asia/Tokyo");
  assert.equal((await memory.configure({ timezone: null })).timezone, null);
  assert.equal(await memory.retryFailed(), 0);
  await assert.rejects(memory.review(), ConflictError);

  const [preference] = await all(memory.profile());
  await memory.withdrawPreference(preference.id);
  assert.deepEqual(await all(memory.profile()), []);
  await memory.forgetSession("a");
  assert.equal((await memory.status()).sessions, 1);
  assert.equal(await memory.forgetSpace({ wait: true }), true);
  assert.equal((await memory.status()).memories, 0);
});

test("a block is changed only in the version that was read", async () => {
  const [memory, session] = [newSpace(), "s"];
  const { etag } = await memory.setBlock("tasks", "- train", { session });
  await memory.appendToBlock("tasks", "- pack", { session, if_match: etag });
  await assert.rejects(memory.setBlock("tasks", "", { session, if_match: etag }), StaleError);
  await memory.replaceInBlock("tasks", "train", "bus", { session });
  assert.equal((await memory.block("tasks", { session })).text, "- bus\n- pack");
  assert.deepEqual(await all(memory.blocks()), []);
  await memory.deleteBlock("tasks", { session });
  assert.deepEqual(await all(memory.blocks({ session })), []);
});

test("tools are listed and run", async () => {
  const memory = newSpace();
  const tools = await all(memory.tools({ format: "anthropic" }));
  assert.ok(tools.some((tool) => tool.name === "remember"));
  await memory.callTool("remember", '{"text": "Sam is vegan."}');
  assert.match(await memory.callTool("recall", { query: "vegan" }), /Sam is vegan/);
});

test("an export loads into another space, with files as they were sent", async () => {
  const [memory, copy, long] = [newSpace(), newSpace(), "é ".repeat(600)];
  const file = { type: "image", mediaType: "image/png", image: Buffer.from("hi") };
  await memory.add("s", [user(long), { role: "user", content: [file] }], { keep_original: true });
  await copy.importRecords(await all(memory.export()));
  const turns = await all(copy.messages("s", { format: "original" }));
  assert.deepEqual(
    turns.map((turn) => turn.message?.content),
    [long, [{ ...file, image: "aGk=" }]],
  );
});

test("a refusal has its kind, its field and its numbers", async () => {
  const memory = newSpace();
  await assert.rejects(memory.recall("x", { limit: 0 }), { name: "InvalidError", field: "limit" });
  await assert.rejects(
    memory.context("s", "many words ".repeat(50), { max_tokens: 10 }),
    (error) => error instanceof InvalidError && error.numbers.needed > 100,
  );
  await assert.rejects(new Client("ann", { apiKey: "wrong" }).status(), UnauthorizedError);
  // @ts-expect-error: the types come from the spec, which has no such effort
  await assert.rejects(memory.recall("x", { effort: "heroic" }), InvalidError);
});
