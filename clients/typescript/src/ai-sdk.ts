/** Language-model middleware for the AI SDK. It imports only types from `ai`. */

import type { LanguageModelMiddleware } from "ai";
import type { Client } from "./client.js";
import { MemoryServiceError, SetupError } from "./errors.js";
import { segment, uniqueId } from "./requests.js";

type Wrapped = Parameters<NonNullable<LanguageModelMiddleware["wrapStream"]>>[0];
type Prompt = Wrapped["params"]["prompt"];
type Part = Awaited<ReturnType<Wrapped["doGenerate"]>>["content"][number];
type Stream = Awaited<ReturnType<Wrapped["doStream"]>>["stream"];
type StreamPart = Stream extends ReadableStream<infer Each> ? Each : never;

export interface MemoryMiddlewareOptions {
  /** The conversation's id, under which its turns are stored. */
  session: string;
  /** If the service fails: throw (the default), warn and continue, or call this and continue. */
  onError?: "throw" | "continue" | ((error: MemoryServiceError) => void);
  /** The most that is recalled for a message, in tokens. The default is 2,000. */
  maxTokens?: number;
}

/** What to add to a prompt: `rules` after the system's text, and `block` before the user's. */
interface Recalled {
  rules?: string;
  block?: string;
}

const LOOPS_KEPT = 32;

/**
 * Make middleware that adds memory to each prompt, and stores each step once the model has answered.
 *
 *     wrapLanguageModel({ model, middleware: memoryMiddleware(new Client("alex"), { session }) })
 */
export function memoryMiddleware(
  memory: Client,
  { session, onError = "throw", maxTokens = 2000 }: MemoryMiddlewareOptions,
): LanguageModelMiddleware {
  segment(session, "session");
  if (typeof onError !== "function" && !["throw", "continue"].includes(onError)) {
    throw new SetupError('onError must be "throw", "continue" or a function.');
  }
  const recalledFor = new Map<string, Recalled>();
  const originals = new WeakMap<object, Prompt[number]>();

  function report(error: unknown, outcome: string): Recalled {
    if (onError === "throw" || !(error instanceof MemoryServiceError)) throw error;
    if (onError === "continue") console.warn(`${outcome} ${error.detail}`);
    else onError(error);
    return {};
  }

  /** Recall once for each message of the user's, so that a tool loop's prompt keeps its start. */
  async function recallOnce({ prompt, abortSignal }: Wrapped["params"]): Promise<Recalled> {
    const said = prompt.flatMap((message) => (message.role === "user" ? textOf(message) : []));
    const isNew = prompt.at(-1)?.role === "user";
    const text = (isNew ? said.pop() : said.at(-1)) ?? "";
    const known = isNew ? undefined : recalledFor.get(text);
    const recalled =
      known ??
      (await recall(memory.withSignal(abortSignal), session, text, said, maxTokens).catch((error) =>
        report(error, "Going on without memory."),
      ));
    recalledFor.delete(text);
    recalledFor.set(text, recalled);
    for (const old of [...recalledFor.keys()].slice(0, -LOOPS_KEPT)) recalledFor.delete(old);
    return recalled;
  }

  /** Store an answer, with all that came since the answer before it. */
  async function store(prompt: Prompt, answer: Part[]): Promise<void> {
    const news = prompt.slice(prompt.map((message) => message.role).lastIndexOf("assistant") + 1);
    const asked = news.filter((message) => message.role !== "system");
    const turns = asked.map((message) => withoutFiles(originals.get(message) ?? message));
    await memory
      .add(session, [...turns, { role: "assistant", content: answer.flatMap(spoken) }])
      .catch((error) => report(error, "The latest turns were not stored."));
  }

  return {
    specificationVersion: "v4",

    async transformParams({ params }) {
      const { rules, block } = await recallOnce(params);
      const prompt = [...params.prompt];
      const place = prompt.map((message) => message.role).lastIndexOf("user");
      const asked = prompt[place];
      if (block && asked?.role === "user") {
        prompt[place] = { ...asked, content: [{ type: "text", text: block }, ...asked.content] };
        originals.set(prompt[place], asked);
      }
      return { ...params, prompt: rules ? withRules(prompt, rules) : prompt };
    },

    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      await store(params.prompt, result.content);
      return result;
    },

    async wrapStream({ doStream, params }) {
      const result = await doStream();
      const stream = result.stream.pipeThrough(collecting((parts) => store(params.prompt, parts)));
      return { ...result, stream };
    },
  };
}

/**
 * Fetch the rules, the profile, the scratchpad and whatever helps to answer `text`.
 *
 * `shown` lists the user's stored messages that the prompt holds. If the session's opening is among
 * them, only the rest of the space is searched. If not, the session is searched too.
 */
async function recall(
  memory: Client,
  session: string,
  text: string,
  shown: string[],
  max_tokens: number,
): Promise<Recalled> {
  async function search(): Promise<string> {
    const opening = memory.memories({ filter: { session, roles: ["user"] }, limit: 1 });
    const isWhole = shown.length > 0 && shown.includes((await opening.next()).value?.text);
    const filter = isWhole ? { exclude_session: session } : undefined;
    return (await memory.recall(text, { mode: "prompt", filter, max_tokens })).context;
  }
  // The context of a session with no turns is just what every prompt starts with.
  const [{ messages }, found] = await Promise.all([
    memory.context(`empty-${uniqueId()}`, undefined, { max_tokens }),
    text.trim() && search(),
  ]);
  const standing = Object.fromEntries(messages.map(({ role, content }) => [role, content]));
  return { rules: standing.system, block: [standing.user, found].filter(Boolean).join("\n\n") };
}

function withRules(prompt: Prompt, rules: string): Prompt {
  const [first, ...rest] = prompt;
  if (first?.role !== "system") return [{ role: "system", content: rules }, ...prompt];
  return [{ ...first, content: `${first.content}\n\n${rules}` }, ...rest];
}

/** Pass a stream on. Before its last part, give `finish` the answer, unless the model failed. */
function collecting(finish: (answer: Part[]) => Promise<void>) {
  const answer: Part[] = [];
  let failed = false;
  return new TransformStream<StreamPart, StreamPart>({
    async transform(part, controller) {
      const last = answer.at(-1);
      if (part.type === "text-start") answer.push({ type: "text", text: "" });
      if (part.type === "text-delta" && last?.type === "text") last.text += part.delta;
      else if (part.type === "text-delta") answer.push({ type: "text", text: part.delta });
      if (part.type === "tool-call") answer.push(part);
      failed ||= part.type === "error";
      if (part.type === "finish" && !failed) {
        await finish(answer).catch((error) => controller.enqueue({ type: "error", error }));
      }
      controller.enqueue(part);
    },
  });
}

function textOf(message: Extract<Prompt[number], { role: "user" }>): string {
  return message.content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** Keep the model's words and its calls to the caller's tools. */
function spoken(part: Part): object[] {
  if (part.type === "text") return [{ type: "text", text: part.text }];
  return part.type === "tool-call" && !part.providerExecuted ? [part] : [];
}

/** Leave out a user's files' bytes, of which the service would keep only a placeholder. */
function withoutFiles(message: Prompt[number]): object {
  if (message.role !== "user") return message;
  const content = message.content.map((part) =>
    part.type === "file" ? { type: "file", mediaType: part.mediaType } : part,
  );
  return { role: "user", content };
}
