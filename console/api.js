// Calls to Freshet's API. Paths are relative, so the console also works below a proxy's prefix.
import { askForToken, authorization } from "./token.js";
import { parseExactly } from "./values.js";

export class ApiError extends Error {
  constructor(status, { cause, cure }) {
    super(cause);
    Object.assign(this, { status, cause, cure });
  }
}

const unreachable = () =>
  new ApiError(0, {
    cause: "Freshet is not answering",
    cure: "see that `freshet run` is running. This page keeps trying.",
  });

async function send(method, path, params = {}, signal = undefined) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null));
  for (;;) {
    const headers = authorization();
    const response = await fetch(`${path}?${query}`, { method, headers, signal }).catch(() => {
      throw unreachable();
    });
    if (response.ok) return response;
    const body = await response.json().catch(() => null);
    if (response.status !== 401) {
      throw body?.error ? new ApiError(response.status, body.error) : unreachable();
    }
    await askForToken(headers);
  }
}

async function call(method, path, params, signal) {
  const response = await send(method, path, params, signal);
  const text = await response.text().catch(() => {
    throw unreachable();
  });
  return parseExactly(text);
}

/** These throw ApiError, also when `signal` aborts. */
export const get = (path, params, signal) => call("GET", path, params, signal);
export const post = (path, params) => call("POST", path, params);

/**
 * Passes the data of server-sent events to `take`, in batches as they come, until the stream ends.
 * EventSource cannot send a token.
 */
export async function follow(path, params, signal, take) {
  const response = await send("GET", path, params, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  take([]);
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    const lines = blocks.flatMap((block) => block.split("\n"));
    const data = lines.filter((line) => line.startsWith("data:"));
    const items = data.map((line) => parseExactly(line.slice("data:".length)));
    const failure = lines.includes("event: error") && items.pop();
    if (items.length) take(items);
    if (failure) throw new ApiError(503, failure.error);
  }
}

const shown = () =>
  document.hidden &&
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

/**
 * Runs `work` now, and again `ms` after each time that it ends, until `signal` aborts. It rests
 * while the tab is hidden.
 */
export async function every(ms, signal, work) {
  while (!signal?.aborted) {
    await work();
    await new Promise((resolve) => setTimeout(resolve, ms));
    await shown();
  }
}
