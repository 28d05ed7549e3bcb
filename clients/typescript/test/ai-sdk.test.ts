import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, simulateReadableStream, stepCountIs, tool, wrapLanguageModel } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Client, UnavailableError } from "memory-client";
import { type MemoryMiddlewareOptions, memoryMiddleware } from "memory-client/ai-sdk";
import { z } from "zod";
import { all, indexed, newSpace, stopped, user } from "./support.js";
import { WAYS } from "./ways.js";

const [FACT, QUESTION] = ["I live in Porto.", "Where do I live?"];
const CALL = { type: "tool-call", toolCallId: "c1", toolName: "weather", input: "{}" } as const;
const BROKEN = { type: "error", error: "Overloaded." } as const;
const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** A model with memory that calls the tool if it has one and has not yet, and else says "Noted." */
function remembering(memory: Client, options: MemoryMiddlewareOptions, breaks = false) {
  const callsTool = ({ tools, prompt }: MockLanguageModelV4["doGenerateCalls"][number]) =>
    Boolean(tools?.length) && prompt.at(-1)?.role === "user";
  const finish = (calls: boolean) =>
    ({ usage, finishReason: { unified: calls ? "tool-calls" : "stop", raw: undefined } }) as const;
  const mock = new MockLanguageModelV4({
    doGenerate: async (call) => ({
      content: [callsTool(call) ? CALL : { type: "text", text: "Noted." }],
      warnings: [],
      ...finish(callsTool(call)),
    }),
    doStream: async (call) => ({
      stream: simulateReadableStream({
        chunks: [
          ...(callsTool(call)
            ? [CALL]
            : ([
                { type: "text-start", id: "t" },
                { type: "text-delta", id: "t", delta: "No" },
                breaks ? BROKEN : ({ type: "text-delta", id: "t", delta: "ted." } as const),
                { type: "text-end", id: "t" },
              ] as const)),
          { type: "finish", ...finish(callsTool(call)) },
        ],
      }),
    }),
  });
  const model = wrapLanguageModel({ model: mock, middleware: memoryMiddleware(memory, options) });
  const prompts = () => [...mock.doGenerateCalls, ...mock.doStreamCalls].map((call) => call.prompt);
  return { model, prompts, seen: () => JSON.stringify(prompts().at(-1)) };
}

const stored = async (memory: Client, session: string) =>
  (await all(memory.messages(session))).map((turn) => `${turn.role}: ${turn.text}`);

for (const [way, ask] of Object.entries(WAYS)) {
  test(`${way}: one session's words reach another's prompt, with the rules`, async () => {
    const memory = newSpace();
    await memory.remember("Give weights in grams.", { kind: "procedural" });
    await ask({ model: remembering(memory, { session: "monday" }).model, prompt: FACT });
    await indexed(memory);

    const { model, prompts } = remembering(memory, { session: "tuesday" });
    assert.equal(await ask({ model, system: "Be a cook.", prompt: QUESTION }), "Noted.");
    const [system, asked] = prompts()[0].map((message) => JSON.stringify(message.content));
    assert.match(system, /^"Be a cook\..*Give weights in grams/);
    assert.match(asked, /<past_context>.*I live in Porto.*<\/past_context>.*Where do I live/);
    assert.deepEqual(await stored(memory, "tuesday"), [`user: ${QUESTION}`, "assistant: Noted."]);
  });

  test(`${way}: a tool loop keeps its prompt's start, and is stored once`, async () => {
    const memory = newSpace();
    await memory.remember(FACT, { wait: true });
    async function execute() {
      await memory.remember("I live in Braga.", { wait: true });
      return "Rain.";
    }
    const tools = { weather: tool({ inputSchema: z.object({}), execute }) };
    const { model, prompts, seen } = remembering(memory, { session: "s" });
    await ask({ model, tools, prompt: QUESTION, stopWhen: stepCountIs(3) });

    assert.match(seen(), /Porto/);
    assert.deepEqual(prompts()[1][0], prompts()[0][0]);
    assert.equal(prompts()[1].at(-1)?.role, "tool");
    const turns = [
      `user: ${QUESTION}`,
      "assistant: weather({})",
      "tool: Rain.",
      "assistant: Noted.",
    ];
    assert.deepEqual(await stored(memory, "s"), turns);
  });

  test(`${way}: with the service down, the caller chooses`, async (t) => {
    const memory = new Client("ann", { url: await stopped(t), retries: 0 });
    const failing = remembering(memory, { session: "s" });
    await assert.rejects(ask({ model: failing.model, prompt: "Hi" }), UnavailableError);
    assert.deepEqual(failing.prompts(), []);

    const errors: unknown[] = [];
    const told = remembering(memory, { session: "s", onError: (error) => errors.push(error) });
    assert.equal(await ask({ model: told.model, prompt: "Hi" }), "Noted.");
    assert.equal(errors.length, 2);

    const warn = t.mock.method(console, "warn", () => {});
    await ask({
      model: remembering(memory, { session: "s", onError: "continue" }).model,
      prompt: "Hi",
    });
    const warned = warn.mock.calls.map((call) => call.arguments[0]).join("\n");
    assert.match(warned, /without memory\. Cannot reach.*\n.*not stored\. Cannot reach/);
  });

  test(`${way}: an answer that cannot be stored is an error`, async () => {
    const refusing: typeof fetch = async (url, request) =>
      String(url).endsWith("/messages") ? new Response("", { status: 503 }) : fetch(url, request);
    const memory = new Client(newSpace().space, { fetch: refusing, retries: 0 });
    const { model } = remembering(memory, { session: "s" });
    await assert.rejects(ask({ model, prompt: "Hi" }), UnavailableError);
  });
}

test("a session is recalled only if the prompt does not hold it", async () => {
  const memory = newSpace();
  const { model, seen } = remembering(memory, { session: "s" });
  await generateText({ model, prompt: FACT });
  await indexed(memory);
  const history = [user(FACT), { role: "assistant", content: "Noted." } as const];
  await generateText({ model, messages: [...history, user(QUESTION)] });
  assert.equal(seen().match(/Porto/g)?.length, 1);
  assert.equal((await stored(memory, "s")).length, 4);

  await generateText({ model, prompt: "Which city do I live in?" });
  assert.match(seen(), /Porto/);
});

test("a file reaches the model, and leaves a placeholder", async () => {
  const memory = newSpace();
  const { model, seen } = remembering(memory, { session: "s" });
  const file = { type: "file", mediaType: "image/png", data: "aGk=" } as const;
  await generateText({ model, messages: [{ role: "user", content: [file] }] });
  assert.match(seen(), /aGk=/);
  assert.match((await stored(memory, "s"))[0], /^user: \[(image|file)/);
});

test("half an answer is not stored", async () => {
  const memory = newSpace();
  const { model } = remembering(memory, { session: "s" }, true);
  await assert.rejects(WAYS.streamed({ model, prompt: "Hi" }), /Overloaded/);
  assert.deepEqual(await stored(memory, "s"), []);
});
