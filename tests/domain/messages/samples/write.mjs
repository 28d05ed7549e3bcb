// Prints ai_sdk.json with the Vercel AI SDK, which the tests do not install.
// In a folder with `npm install ai zod`: node write.mjs > ai_sdk.json
import { createRequire } from "node:module";
import { convertToModelMessages, validateUIMessages } from "ai";

const text = (text) => ({ type: "text", text });
const step = { type: "step-start" };
const done = { state: "output-available" };
const loop = [
  {
    id: "ui-1",
    role: "user",
    parts: [text("Rain here?"), { type: "file", mediaType: "image/png", url: "data:image/png;base64,iVBORw==" }],
  },
  {
    id: "ui-2",
    role: "assistant",
    parts: [
      step,
      { type: "reasoning", text: "Private thoughts", providerMetadata: { anthropic: { signature: "c2lnbmVk" } } },
      text("Looking."),
      { type: "tool-weather", toolCallId: "c1", ...done, input: { city: "Porto" }, output: "Rain all day" },
      step,
      text("Take a coat."),
    ],
  },
];
const search = { toolCallId: "s1", ...done, input: { query: "6 * 7" }, output: [{ title: "Found 42" }] };
const source = { type: "source-url", sourceId: "1", url: "https://example.com" };
const parts = [step, { type: "tool-web_search", providerExecuted: true, ...search }, source, text("Take a coat.")];

const forms = async (messages) => ({
  ui: await validateUIMessages({ messages }),
  model: await convertToModelMessages(messages),
});
console.log(
  JSON.stringify({
    made_with: `ai ${createRequire(import.meta.url)("ai/package.json").version}`,
    loop: await forms(loop),
    hosted: await forms([{ id: "ui-3", role: "assistant", parts }]),
  }),
);
