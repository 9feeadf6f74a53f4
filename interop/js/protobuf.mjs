// With a URL, runs the official client there in protobuf. Without one, prints the events on standard
// input whose bytes the official codec reads otherwise than it reads its own.
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { HttpAgent } from "@ag-ui/client";
import { AGUI_MEDIA_TYPE, decode, encode } from "@ag-ui/proto";

const url = process.argv[2];
console.warn = () => {};
if (url) {
  let contentType;
  const agent = new HttpAgent({
    url,
    fetch: async (target, request) => {
      const headers = new Headers(request.headers);
      headers.set("accept", `${AGUI_MEDIA_TYPE}, text/event-stream`);
      const response = await fetch(target, { ...request, headers });
      contentType = response.headers.get("content-type");
      return response;
    },
  });
  await agent.runAgent();
  console.log(JSON.stringify({ contentType, messages: agent.messages, state: agent.state }));
} else {
  /** @type {{event: any, bytes: number[]}[]} */
  const tasks = JSON.parse(await text(process.stdin));
  const differing = tasks.filter(
    ({ event, bytes }) => !isDeepStrictEqual(decode(Uint8Array.from(bytes)), decode(encode(event))),
  );
  console.log(JSON.stringify(differing.slice(0, 3).map(({ event }) => event)));
}
