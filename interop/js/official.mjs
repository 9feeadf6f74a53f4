// Runs the official client against each URL on standard input, and prints a JSON line for each.
import { text } from "node:stream/consumers";
import { HttpAgent } from "@ag-ui/client";

/** @type {string[]} */
let warnings = [];
console.warn = (...parts) => warnings.push(parts.join(" "));
console.error = () => {};

for (const url of (await text(process.stdin)).split("\n").filter(Boolean)) {
  warnings = [];
  const agent = new HttpAgent({ url, threadId: "thread" });
  /** @type {unknown[]} */
  const events = [];
  const error = await agent
    .runAgent(
      { runId: "run" },
      { onEvent: ({ event }) => void events.push(structuredClone(event)) },
    )
    .then(() => null, String);
  console.log(
    JSON.stringify({ error, warnings, events, messages: agent.messages, state: agent.state }),
  );
}
