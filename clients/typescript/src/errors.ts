/** The errors that the client throws, which have the names of the Python client's. */

interface Details extends ErrorOptions {
  field?: string | undefined;
  numbers?: Record<string, number>;
}

/** The base of every error. `detail` names the cause and, where there is one, the fix. */
export class MemoryServiceError extends Error {
  override name = "MemoryServiceError";
  readonly detail: string;
  /** The place in the request that is at fault, if one is. */
  readonly field: string | undefined;
  /** Figures that come with some errors, such as the tokens `needed`. */
  readonly numbers: Record<string, number>;

  constructor(detail: string, { field, numbers = {}, ...options }: Details = {}) {
    super(detail, options);
    this.detail = detail;
    this.field = field;
    this.numbers = numbers;
  }
}

export class UnauthorizedError extends MemoryServiceError {
  override name = "UnauthorizedError";
}

export class ForbiddenError extends MemoryServiceError {
  override name = "ForbiddenError";
}

export class NotFoundError extends MemoryServiceError {
  override name = "NotFoundError";
}

export class ConflictError extends MemoryServiceError {
  override name = "ConflictError";
}

/** The thing changed since the caller read it. */
export class StaleError extends MemoryServiceError {
  override name = "StaleError";
}

export class TooLargeError extends MemoryServiceError {
  override name = "TooLargeError";
}

export class InvalidError extends MemoryServiceError {
  override name = "InvalidError";
}

/** The client's URL or key is malformed. */
export class SetupError extends MemoryServiceError {
  override name = "SetupError";
}

/** The same call can succeed after `retry_after` seconds. */
export class TemporaryError extends MemoryServiceError {
  override name = "TemporaryError";
  readonly retry_after: number;

  constructor(detail: string, options: ErrorOptions & { retry_after?: number | undefined } = {}) {
    super(detail, options);
    this.retry_after = options.retry_after ?? 1;
  }
}

export class RateLimitedError extends TemporaryError {
  override name = "RateLimitedError";
}

/** The service, its database or its index cannot be reached. */
export class UnavailableError extends TemporaryError {
  override name = "UnavailableError";
}

const ERRORS_BY_STATUS: Record<number, typeof MemoryServiceError> = {
  400: InvalidError,
  401: UnauthorizedError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  412: StaleError,
  413: TooLargeError,
  422: InvalidError,
};

/** Make the error for an answer other than 2xx. */
export function errorFor(response: Response, body: string, origin: string): MemoryServiceError {
  const { detail = unexpected(response, origin), field, status: _, ...rest } = readProblem(body);
  if ([429, 502, 503, 504].includes(response.status)) {
    const Kind = response.status === 429 ? RateLimitedError : UnavailableError;
    return new Kind(detail, { retry_after: retryAfter(response) });
  }
  const numbers = Object.entries(rest).filter((entry): entry is [string, number] =>
    Number.isInteger(entry[1]),
  );
  const Kind = ERRORS_BY_STATUS[response.status] ?? MemoryServiceError;
  return new Kind(detail, { field: field ?? undefined, numbers: Object.fromEntries(numbers) });
}

/** Say that an answer seems to come from some other server. */
export function unexpected(response: Response, origin: string): string {
  return `${origin} answered ${response.status}, but not as a memory service does; check the URL.`;
}

/** The seconds that a response asks the caller to wait, if it does. */
export function retryAfter(response: Response): number | undefined {
  const seconds = response.headers.get("Retry-After") ?? "";
  return /^\d+$/.test(seconds) ? Number(seconds) : undefined;
}

/** Read RFC 9457 problem details, or nothing if a proxy sent something else. */
function readProblem(body: string): { detail?: string; field?: string; [name: string]: unknown } {
  try {
    const problem = JSON.parse(body);
    return typeof problem.detail === "string" ? problem : {};
  } catch {
    return {};
  }
}
