/** The TypeScript client: `(await new Client("alex").recall("Where do I live?")).context`. */

export { Client } from "./client.js";
export {
  ConflictError,
  ForbiddenError,
  InvalidError,
  MemoryServiceError,
  NotFoundError,
  RateLimitedError,
  SetupError,
  StaleError,
  TemporaryError,
  TooLargeError,
  UnauthorizedError,
  UnavailableError,
} from "./errors.js";
export type { ClientOptions } from "./transport.js";
export type {
  Block,
  Context,
  Excerpt,
  Filter,
  Forgotten,
  Imported,
  Memory,
  Preference,
  Recall,
  Session,
  Snippet,
  Status,
  Turn,
  Written,
} from "./types.js";
