// One turn of an AI SDK chat that remembers. Every run is a new process and a new session.
import { randomUUID } from "node:crypto";
import { parseArgs } from "node:util";
import { openai } from "@ai-sdk/openai";
import { generateText, wrapLanguageModel } from "ai";
import { Client } from "memory-client";
import { memoryMiddleware } from "memory-client/ai-sdk";

const { values, positionals } = parseArgs({
  options: { model: { type: "string" }, space: { type: "string", default: "example-ai-sdk" } },
  allowPositionals: true,
});
if (!values.model || positionals.length !== 1) {
  console.error("usage: node ai-sdk.js --model OPENAI_MODEL [--space SPACE] MESSAGE");
  process.exit(2);
}

const memory = new Client(values.space);
const middleware = memoryMiddleware(memory, { session: randomUUID(), onError: "continue" });
const model = wrapLanguageModel({ model: openai.chat(values.model), middleware });
console.log((await generateText({ model, prompt: positionals[0] })).text);
