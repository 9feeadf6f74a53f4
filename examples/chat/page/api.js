/** The server's routes. `EventSource` cannot POST, so streams are read with `fetch`. */

/** @typedef {Record<string, any>} Json */

/** The server has answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {Json} body */
  constructor(status, body) {
    super(body.error ?? `The server answered ${status}.`);
    this.status = status;
  }
}

/** @param {string} url @param {RequestInit} [options] */
async function request(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

/** @param {string} url @param {unknown} body @param {AbortSignal} [signal] */
function post(url, body, signal) {
  const headers = { "content-type": "application/json" };
  return request(url, { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** @param {string} id */
const threadUrl = (id) => `threads/${encodeURIComponent(id)}`;

/** @param {Json} input @param {AbortSignal} signal */
export async function* startRun(input, signal) {
  yield* events(await post("agent", input, signal));
}

/** The stored thread, and then any run that is under way. @param {string} id @param {AbortSignal} signal */
export async function* followThread(id, signal) {
  yield* events(await request(`${threadUrl(id)}/events`, { signal }));
}

/** @param {string} id */
export const stopRun = (id) => post(`${threadUrl(id)}/stop`, {});

/**
 * The newest threads, and whether there are more.
 * @param {number} pages
 * @returns {Promise<{threads: Json[], hasMore: boolean}>}
 */
export async function listThreads(pages) {
  const threads = [];
  /** @type {string | undefined} */
  let query = "";
  for (let page = 0; page < pages && query !== undefined; page++) {
    const response = await request(`threads${query}`);
    threads.push(...(await response.json()));
    query = response.headers.get("link")?.match(/<(.*)>/)?.[1];
  }
  return { threads, hasMore: query !== undefined };
}

/** HTML in which the server has kept any markup as text. @param {string[]} texts @returns {Promise<string[]>} */
export const renderMarkdown = async (texts) => (await post("markdown", texts)).json();

/**
 * Yields a stream's events. One that stops before its run has ended throws.
 * @param {Response} response
 * @returns {AsyncGenerator<Json>}
 */
async function* events(response) {
  const body = /** @type {ReadableStream} */ (response.body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let hasEnded = false;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    // Our server writes each event on one line. Heartbeats are comments.
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      yield event;
      hasEnded = event.type === "RUN_FINISHED" || event.type === "RUN_ERROR";
    }
  }
  if (!hasEnded) throw new Error("The connection was lost.");
}
