// Joins `eventsource-parser` to `agui test-parser`.
import { text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";

const { url } = JSON.parse(await text(process.stdin));
// The library leaves the default type and the memory of the last id to its caller.
let id = "";
const parser = createParser({
  onId: (value) => void (id = value),
  onEvent: ({ event, data }) =>
    console.log(JSON.stringify({ event: event || "message", data, id })),
});
const { body } = await fetch(url);
// The parser removes the byte-order mark itself.
const decoder = new TextDecoderStream("utf-8", { ignoreBOM: true });
for await (const chunk of body?.pipeThrough(decoder) ?? []) parser.feed(chunk);
