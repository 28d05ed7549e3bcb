/** The AI SDK with its defaults and no middleware: only its base URL names the service. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, tool } from "ai";
import { z } from "zod";
import { all, indexed, newSpace } from "./support.js";
import { WAYS } from "./ways.js";

const [FACT, QUESTION] = ["I live in Porto.", "Where do I live?"];
const tools = { weather: tool({ inputSchema: z.object({}), execute: async () => "Rain." }) };

for (const [provider, create] of Object.entries({ createOpenAI, createAnthropic })) {
  for (const [way, ask] of Object.entries(WAYS)) {
    test(`${provider}, ${way}: it answers, calls tools and remembers`, async () => {
      const memory = newSpace();
      const baseURL = `${process.env.MEMORY_URL}/v1/spaces/${memory.space}/v1`;
      const model = create({ baseURL, apiKey: process.env.MEMORY_API_KEY })("any");

      await ask({ model, prompt: FACT });
      await indexed(memory);
      const answer = await ask({ model, tools, prompt: QUESTION, stopWhen: stepCountIs(3) });
      assert.equal(answer, "In Porto.");
      assert.deepEqual(
        (await all(memory.memories())).slice(2).map((turn) => turn.text),
        [QUESTION, "weather({})", "Rain.", "In Porto."],
      );
      assert.equal((await memory.status()).sessions, 2);
    });
  }
}
