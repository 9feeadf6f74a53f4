// Joins `@ag-ui/client` to `agui test-client`.
import { text } from "node:stream/consumers";
import { HttpAgent } from "@ag-ui/client";

const { url, input } = JSON.parse(await text(process.stdin));
const { threadId, messages: initialMessages, state: initialState, ...parameters } = input;
/** @type {string[]} */
const warnings = [];
console.warn = (...parts) => warnings.push(parts.join(" "));
console.error = () => {};

const agent = new HttpAgent({ url, threadId, initialMessages, initialState });
/** @type {unknown[]} */
const events = [];
/** @type {string | null} */
let runError = null;
const error = await agent
  .runAgent(parameters, {
    onEvent: ({ event }) => void events.push(structuredClone(event)),
    onRunErrorEvent: ({ event }) => void (runError = event.message),
  })
  .then(() => null, String);

const { messages, state } = agent;
const outcome = error ? "failed" : "completed";
console.log(JSON.stringify({ outcome, error, runError, warnings, events, messages, state }));
