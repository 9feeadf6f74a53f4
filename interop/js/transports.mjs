// Uses `WebSocket` and `EventSource` in a page of the server at the first argument.
import { launch } from "./browser.mjs";

const browser = await launch();
const page = await browser.newPage();
await page.goto(process.argv[2]);
const report = await page.evaluate(async () => {
  const input = JSON.stringify({ threadId: "t", runId: "r", messages: [] });
  /** @param {MessageEvent} message */
  const textOf = ({ data }) =>
    data.includes("TEXT_MESSAGE_CONTENT") ? JSON.parse(data).delta : "";

  const socket = new WebSocket(`ws://${location.host}/socket`);
  await new Promise((resolve) => (socket.onopen = resolve));
  /** @param {...string} messages @returns {Promise<any>} */
  const run = (...messages) =>
    new Promise((resolve) => {
      let text = "";
      socket.onmessage = (message) => {
        text += textOf(message);
        const event = JSON.parse(message.data);
        if (["RUN_FINISHED", "RUN_ERROR"].includes(event.type)) resolve({ ...event, text });
      };
      messages.forEach((message) => socket.send(message));
    });
  const results = [
    (await run(input)).text,
    (await run("{}")).code,
    (await run(input, '{"type":"CANCEL"}')).outcome.type,
  ];

  const started = await fetch("resumable", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: input,
  });
  const source = new EventSource(`resumable?resume=${started.headers.get("agui-resume-token")}`);
  let [text, opened] = ["", 0];
  source.onopen = () => opened++;
  source.onmessage = (message) => (text += textOf(message));
  await new Promise(
    (resolve) => (source.onerror = () => source.readyState === EventSource.CLOSED && resolve(null)),
  );
  return { socket: results, text, opened };
});
await browser.close();
console.log(JSON.stringify(report));
