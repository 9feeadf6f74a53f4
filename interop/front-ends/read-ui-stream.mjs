/** Reads each line of standard input, a JSON string of SSE, with the AI SDK. Prints the message's parts. */

import { createInterface } from "node:readline";
import { parseJsonEventStream, readUIMessageStream, uiMessageChunkSchema } from "ai";

for await (const line of createInterface({ input: process.stdin })) {
  const body = /** @type {ReadableStream} */ (new Response(JSON.parse(line)).body);
  const validate = new TransformStream({
    transform(result, chunks) {
      if (!result.success) throw result.error;
      chunks.enqueue(result.value);
    },
  });
  const stream = parseJsonEventStream({ stream: body, schema: uiMessageChunkSchema }).pipeThrough(
    validate,
  );
  /** @type {string[]} */
  const errors = [];
  let parts;
  for await (const message of readUIMessageStream({
    stream,
    onError: (error) => errors.push(String(error)),
  }))
    parts = message.parts;
  console.log(JSON.stringify({ parts: parts ?? [], errors }));
}
