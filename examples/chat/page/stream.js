/** Reads an AG-UI run. `EventSource` cannot POST, so this uses `fetch`. */

/** @typedef {Record<string, any>} Json */

/** @param {Json} input @param {AbortSignal} signal */
export function post(input, signal) {
  const headers = { "content-type": "application/json", accept: "text/event-stream" };
  return fetch("agent", { method: "POST", headers, body: JSON.stringify(input), signal });
}

/**
 * Yields the run's events. A stream that stops before its run has ended throws.
 * @param {Response} response
 * @returns {AsyncGenerator<Json>}
 */
export async function* events(response) {
  if (!response.ok || !response.body) throw new Error(`The server answered ${response.status}.`);

  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  let hasEnded = false;
  for (let chunk; !(chunk = await reader.read()).done;) {
    // `stream` keeps a character whose bytes are split between two chunks.
    const lines = decoder.decode(chunk.value, { stream: true }).split("\n");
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
