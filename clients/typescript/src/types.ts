/** The values that the client takes and returns. The build makes `openapi.ts` from the spec. */

import type { components, operations } from "./openapi.js";

export type Schemas = components["schemas"];
export type Json = Record<string, unknown>;

/** An operation's query parameters, without the cursor. */
export type Query<Name extends keyof operations> = Omit<
  NonNullable<operations[Name]["parameters"]["query"]>,
  "cursor"
>;

/** Lets each time in a request be a `Date` too. */
export type WithDates<T> = {
  [Name in keyof T]: Name extends "created_at" | "now" | "since" | "until"
    ? T[Name] | Date
    : Name extends "filter"
      ? Filter | null
      : T[Name];
};

export type Filter = WithDates<Schemas["FilterBody"]>;
export type Block = Schemas["Block"];
export type Context = Schemas["Context"];
export type Excerpt = Schemas["TextPart"];
export type Imported = Schemas["ImportedView"];
export type Memory = Schemas["MemoryView"];
export type Preference = Schemas["ProfileLineView"];
export type Recall = Schemas["Recalled"];
export type Session = Schemas["SessionView"];
export type Snippet = Schemas["Snippet"];
export type Status = Schemas["StatusView"];
export type Turn = Schemas["TurnView"];

/** The result of a write. `added` leaves out what the space already had, or had deleted. */
export type Written = Schemas["MessagesStored"] & { added: number };

/** What `forgetMatching` erased. `bytes_gone` is true if `wait` also saw the bytes go. */
export type Forgotten = Required<Schemas["ForgottenView"]> & { bytes_gone: boolean };

export interface Waiting {
  /** Answer once a write can be recalled, or once an erasure's bytes are gone. */
  wait?: boolean;
}

export interface Writing extends Waiting {
  /** Mark what is written as an import. */
  imported?: boolean;
}

export interface BlockOptions {
  /** The session that the block belongs to. Unset, it is the space's. */
  session?: string;
  /** Change only the version with this `etag`, and throw `StaleError` for any other. */
  if_match?: string;
}
