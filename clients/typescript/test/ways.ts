/** Asks a model through the AI SDK, whole or streamed. */

import { generateText, streamText } from "ai";
import { all } from "./support.js";

type Request = Parameters<typeof generateText>[0] & Parameters<typeof streamText>[0];

export const WAYS = {
  generated: async (request: Request) => (await generateText(request)).text,
  async streamed(request: Request) {
    const errors: unknown[] = [];
    const result = streamText({ ...request, onError: ({ error }) => void errors.push(error) });
    const text = (await all(result.textStream)).join("");
    if (errors.length) throw errors[0];
    return text;
  },
};
