/** The client's methods. Their options and results have the names of the HTTP API's fields. */

import { InvalidError, MemoryServiceError, UnavailableError } from "./errors.js";
import { type Call, encode, refuseUnset, segment, uniqueId } from "./requests.js";
import { type ClientOptions, parsed, Transport } from "./transport.js";
import type {
  Block,
  BlockOptions,
  Context,
  Excerpt,
  Filter,
  Forgotten,
  Imported,
  Json,
  Memory,
  Preference,
  Query,
  Recall,
  Schemas,
  Session,
  Status,
  Turn,
  Waiting,
  WithDates,
  Writing,
  Written,
} from "./types.js";

/** A request's body, without the fields that a method takes by position. */
type Options<Name extends keyof Schemas, Given extends string> = WithDates<
  Omit<Schemas[Name], Given>
>;

/** A client for one space of a memory service. Read its lists with `for await`. */
export class Client {
  readonly space: string;
  readonly #root: string;
  readonly #options: ClientOptions;
  readonly #http: Transport;

  constructor(space: string, options: ClientOptions = {}) {
    this.space = space;
    this.#root = `/v1/spaces/${segment(space, "space")}`;
    this.#options = options;
    this.#http = new Transport(options);
  }

  /** Make a client for another space, with the same options. */
  forSpace(space: string): Client {
    return new Client(space, this.#options);
  }

  /** Make a client whose calls this signal cancels. */
  withSignal(signal: AbortSignal | undefined): Client {
    return signal ? new Client(this.space, { ...this.#options, signal }) : this;
  }

  /** Append turns, in the shape of OpenAI, Anthropic, Gemini, the AI SDK or LangChain. */
  async add(
    session: string,
    messages: readonly object[],
    options: Options<"MessagesBody", "messages"> & Writing = {},
  ): Promise<Written> {
    return this.#write(`${this.#session(session)}/messages`, { ...options, messages });
  }

  /** Store a note. Among notes with one `key`, only the latest is recalled. */
  async remember(
    text: string,
    options: Options<"NoteBody", "text"> & Writing = {},
  ): Promise<Written> {
    return this.#write(`${this.#root}/notes`, { ...options, text });
  }

  /** Find what bears on `query`. The result's `context` is ready for a prompt. */
  async recall(query: string, options: Options<"RecallBody", "query"> = {}): Promise<Recall> {
    return this.#json(repeatable("POST", `${this.#root}/recall`, { ...options, query }), "context");
  }

  /** Build the whole prompt for a session's next turn. Nothing is stored. */
  async context(
    session: string,
    message?: string,
    options: Options<"ContextBody", "message"> = {},
  ): Promise<Context> {
    const path = `${this.#session(session)}/context`;
    return this.#json(repeatable("POST", path, { ...options, message }), "messages");
  }

  /** List the names of the spaces that the key may read. */
  async *spaces(): AsyncGenerator<string> {
    for await (const space of this.#http.list<Schemas["SpaceView"]>("/v1/spaces")) yield space.id;
  }

  /** Get the space's counts, queue and settings. */
  async status(): Promise<Status> {
    return this.#json({ method: "GET", path: this.#root }, "memories");
  }

  /** Change the settings that are given. Null removes the space's period, or its time zone. */
  async configure(settings: Schemas["SpaceSettings"]): Promise<Status> {
    return this.#json(repeatable("PATCH", this.#root, settings), "memories");
  }

  /** Queue the space's failed jobs again, and count them. */
  async retryFailed(): Promise<number> {
    const call = repeatable("POST", `${this.#root}/retry`);
    return (await this.#json<Schemas["Retried"]>(call, "retried")).retried;
  }

  /** Have the reviewer read the history that it has not, and count the sessions queued. */
  async review(): Promise<number> {
    const call = repeatable("POST", `${this.#root}/review`);
    return (await this.#json<Schemas["ReviewQueued"]>(call, "sessions")).sessions;
  }

  /** List the space's sessions, in the order begun or with the latest activity first. */
  sessions(options: Query<"list_sessions"> = {}): AsyncGenerator<Session> {
    return this.#http.list(`${this.#root}/sessions`, options);
  }

  /** Give a session a title, or with null remove it. */
  async setTitle(session: string, title: string | null): Promise<Session> {
    return this.#json(repeatable("PATCH", this.#session(session), { title }), "id");
  }

  /** List a session's turns. With `format: "original"`, each has its `message` as sent. */
  messages(session: string, options: Query<"list_messages"> = {}): AsyncGenerator<Turn> {
    return this.#http.list(`${this.#session(session)}/messages`, options);
  }

  /** List the memories that hold `q` and match `filter`, or all of them. */
  memories(
    options: Pick<Query<"list_memories">, "q" | "order" | "limit"> & { filter?: Filter } = {},
  ): AsyncGenerator<Memory> {
    const { filter, q, ...query } = options;
    if (q != null && filter?.q != null) {
      throw new InvalidError("Give q once, either beside filter or inside it.", { field: "q" });
    }
    return this.#http.list(`${this.#root}/memories`, { ...query, ...filter, q: q ?? filter?.q });
  }

  /** Get one memory. */
  async get(id: string): Promise<Memory> {
    return this.#json({ method: "GET", path: this.#memory(id) }, "id");
  }

  /** List a turn with those on each side of it in its session, in order. */
  around(id: string, options: Query<"list_around"> = {}): AsyncGenerator<Memory> {
    return this.#http.list(`${this.#memory(id)}/around`, options);
  }

  /** Read part of a long text, or the lines of it that hold `grep`. */
  async read(id: string, query: Query<"read_text"> = {}): Promise<Excerpt> {
    return this.#json({ method: "GET", path: `${this.#memory(id)}/text`, query }, "text");
  }

  /** Change a memory's text or metadata. */
  async edit(id: string, { wait, ...change }: Schemas["Edit"] & Waiting): Promise<Memory> {
    const path = this.#memory(id);
    return this.#json({ method: "PATCH", path, query: { wait }, body: encode(change) }, "id");
  }

  /** Erase one memory, at once for every read. True if `wait` also saw its bytes go. */
  async forget(id: string, options: Query<"erase_memory"> = {}): Promise<boolean> {
    return this.#erase(this.#memory(id), options);
  }

  /** Erase every memory that meets all the conditions, or with `dry_run` only list them. */
  async forgetMatching(options: Options<"ForgetRequest", never> & Waiting): Promise<Forgotten> {
    const { wait, dry_run, ...conditions } = options;
    refuseUnset(conditions);
    const path = `${this.#root}/forget`;
    const call = {
      ...repeatable("POST", path, { ...conditions, dry_run }),
      repeatable: dry_run,
      noTimeout: !dry_run,
    };
    const { body, status } = await this.#http.send<Forgotten>({ ...call, query: { wait } }, "ids");
    const bytes_gone = Boolean(wait) && !dry_run && status !== 202;
    return { ...body, kept: body.kept ?? [], bytes_gone };
  }

  /** Erase a session and its turns. */
  async forgetSession(session: string, options: Waiting = {}): Promise<boolean> {
    return this.#erase(this.#session(session), options);
  }

  /** Erase everything in the space. */
  async forgetSpace(options: Waiting = {}): Promise<boolean> {
    return this.#erase(this.#root, options);
  }

  /** List the user's standing preferences, oldest first. */
  profile(): AsyncGenerator<Preference> {
    return this.#http.list(`${this.#root}/profile`);
  }

  /** Take a line out of the profile for good, and keep the turn that said it. */
  async withdrawPreference(id: string): Promise<void> {
    await this.#erase(`${this.#root}/profile/${segment(id, "id")}`, {});
  }

  /** List the scratchpad's blocks. */
  blocks(options: Query<"list_blocks"> = {}): AsyncGenerator<Block> {
    return this.#http.list(`${this.#root}/scratchpad`, options);
  }

  async block(name: string, options: Pick<BlockOptions, "session"> = {}): Promise<Block> {
    return this.#json(this.#onBlock("GET", name, options), "etag");
  }

  async setBlock(name: string, text: string, options: BlockOptions = {}): Promise<Block> {
    return this.#json(this.#onBlock("PUT", name, options, { text }), "etag");
  }

  async appendToBlock(name: string, text: string, options: BlockOptions = {}): Promise<Block> {
    return this.#json(this.#onBlock("PATCH", name, options, { append: text }), "etag");
  }

  /** Replace `old`, which must occur in the block exactly once. */
  async replaceInBlock(
    name: string,
    old: string,
    text: string,
    options: BlockOptions = {},
  ): Promise<Block> {
    return this.#json(this.#onBlock("PATCH", name, options, { old, new: text }), "etag");
  }

  async deleteBlock(name: string, options: BlockOptions = {}): Promise<void> {
    await this.#http.send(this.#onBlock("DELETE", name, options));
  }

  /** List the schemas of the tools that this key may call. */
  tools(options: Query<"list_tools"> = {}): AsyncGenerator<Json> {
    return this.#http.list("/v1/tools", options);
  }

  /** Run a tool, and return the result for the model. If it is refused, give the model `detail`. */
  async callTool(
    name: string,
    input: Json | string,
    options: Options<"ToolCall", "arguments"> = {},
  ): Promise<string> {
    const path = `${this.#root}/tools/${segment(name, "name")}`;
    const call: Call = { method: "POST", path, body: encode({ ...options, arguments: input }) };
    return (await this.#json<Schemas["ToolResult"]>(call, "content")).content;
  }

  /** Stream every record of the space. An export that is cut off throws. */
  async *export(): AsyncGenerator<Json> {
    let record: Json | undefined;
    for await (const line of this.#http.lines({ method: "GET", path: `${this.#root}/export` })) {
      record = parsed(line);
      if (!record?.type)
        throw new MemoryServiceError("The answer is not an export; check the URL.");
      yield record;
    }
    if (record?.type !== "end") {
      throw new UnavailableError("The export was cut off before its end; try again.");
    }
  }

  /** Load up to 1,000 consecutive records of an export, or in a dry run only count them. */
  async importRecords(
    records: Iterable<Json>,
    query: Query<"import_records"> = {},
  ): Promise<Imported> {
    const body = Array.from(records, (record) => `${encode(record)}\n`).join("");
    const headers = { "Content-Type": "application/x-ndjson" };
    const call = { ...repeatable("POST", `${this.#root}/import`), query, headers, body };
    return this.#json(call, "imported");
  }

  /** Rewrite the service's files without what any space erased. `timeoutMs` does not apply. */
  async compact(): Promise<void> {
    await this.#http.send({ method: "POST", path: "/v1/compact", noTimeout: true });
  }

  #session(session: string): string {
    return `${this.#root}/sessions/${segment(session, "session")}`;
  }

  #memory(id: string): string {
    return `${this.#root}/memories/${segment(id, "id")}`;
  }

  async #json<T>(call: Call, expected: keyof T & string): Promise<T> {
    return (await this.#http.send<T>(call, expected)).body;
  }

  /** Send a write. Every attempt carries the same idempotency key, so it is stored once. */
  async #write(path: string, { wait, imported, ...fields }: Writing & Json): Promise<Written> {
    const headers = {
      "Idempotency-Key": uniqueId(),
      ...(imported && { "X-Memory-Origin": "import" }),
    };
    const call = { ...repeatable("POST", path, fields), query: { wait }, headers };
    type Stored = Schemas["MessagesStored"] | Schemas["NoteStored"];
    const { body, headers: answered } = await this.#http.send<Stored>(call, "redacted");
    const ids = "ids" in body ? body.ids : [body.id];
    return { ids, added: Number(answered.get("X-Memory-Added")), redacted: body.redacted };
  }

  async #erase(path: string, query: Waiting): Promise<boolean> {
    const { status } = await this.#http.send({ method: "DELETE", path, query });
    return Boolean(query.wait) && status !== 202;
  }

  #onBlock(method: Call["method"], name: string, options: BlockOptions, body?: Json): Call {
    const { session, if_match } = options;
    if (if_match !== undefined && !/^[ -~]+$/.test(if_match)) {
      throw new InvalidError("if_match must be a block's etag.", { field: "if_match" });
    }
    return {
      method,
      path: `${this.#root}/scratchpad/${segment(name, "name")}`,
      query: { session },
      headers: if_match === undefined ? {} : { "If-Match": if_match },
      body: body && encode(body),
    };
  }
}

/** Describe a call that does the same if it is sent twice. */
function repeatable(method: Call["method"], path: string, body?: object): Call {
  return { method, path, body: body && encode(body), repeatable: true };
}
