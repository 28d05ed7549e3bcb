/** Describes a request as a value, and writes ids and arguments into it. */

import { InvalidError } from "./errors.js";

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: object;
  headers?: Record<string, string>;
  body?: string;
  /** Sending it twice does the same as sending it once. */
  repeatable?: boolean;
  noTimeout?: boolean;
}

// A URL resolves "." and ".." away, which would turn a request about one memory into a request
// about its whole space. So would an empty id.
const ID = /^(?!\.\.?$)(?:[^/\p{C}\p{Z}]| ){1,200}$/u;

/** Check an id, and quote it as one segment of a path. */
export function segment(id: string, field: string): string {
  if (typeof id !== "string" || !ID.test(id)) {
    const rule = "1 to 200 printable characters without '/', and not '.' or '..'";
    throw new InvalidError(`${field} must be ${rule}.`, { field });
  }
  return encodeURIComponent(id);
}

/** Write a value as JSON, refusing what `JSON.stringify` would silently turn into null. */
export function encode(value: unknown): string {
  try {
    return JSON.stringify(value, function (this: Record<string, unknown>, name, written) {
      const given = this[name];
      if ((typeof given === "number" || given instanceof Date) && !Number.isFinite(+given)) {
        throw new RangeError(`${name} is ${given}`);
      }
      return given instanceof Uint8Array || given instanceof ArrayBuffer ? base64(given) : written;
    });
  } catch (cause) {
    const why = cause instanceof Error ? cause.message : cause;
    throw new InvalidError(`The request cannot be written as JSON: ${why}.`, { cause });
  }
}

/** Refuse a condition that is undefined. JSON would leave it out, and so more would be erased. */
export function refuseUnset(conditions: object, within = ""): void {
  for (const [name, value] of Object.entries(conditions)) {
    const field = within + name;
    if (value === undefined) {
      throw new InvalidError(`${field} is undefined; give it a value or leave it out.`, { field });
    }
    if (value && typeof value === "object") refuseUnset(value, `${field}.`);
  }
}

/** Write a query string, with its "?". A list repeats its name, and an object is sent as JSON. */
export function queryString(query: object = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    // An empty list would vanish from the query and mean "everything". Sent as "", it is refused.
    const values = Array.isArray(value) ? (value.length ? value : [""]) : [value];
    for (const each of values.filter((each) => each != null)) {
      parameters.append(name, parameter(each));
    }
  }
  return parameters.toString().replace(/^./, "?$&");
}

function parameter(value: unknown): string {
  if (value instanceof Date) return JSON.parse(encode(value));
  return typeof value === "object" ? encode(value) : String(value);
}

/** Write a file in a message as providers take it, and not as an object of numbers. */
function base64(bytes: Uint8Array | ArrayBuffer): string {
  return btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(""));
}

/** Make an id that no other write or session has. It is no secret. */
export function uniqueId(): string {
  // `crypto.randomUUID` is missing in Node 18 and on pages served over plain HTTP.
  const random = () => Math.random().toString(36).slice(2);
  return Date.now().toString(36) + random() + random();
}
