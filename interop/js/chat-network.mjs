/** The chat page at the first argument, behind a proxy that is cut. */

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { launch } from "./browser.mjs";
import { openTab } from "./chat-page.mjs";

let isDown = false;
/** @type {Set<net.Socket>} */
const sockets = new Set();
const proxy = net.createServer((client) => {
  if (isDown) return void client.destroy();
  const server = net.connect(Number(new URL(process.argv[2]).port), "127.0.0.1");
  for (const socket of [client, server]) sockets.add(socket.on("error", () => {}));
  client.pipe(server).pipe(client);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
function cut() {
  isDown = true;
  for (const socket of sockets) socket.destroy();
}

const browser = await launch();
const { port } = /** @type {net.AddressInfo} */ (proxy.address());
const tab = await openTab(await browser.newContext(), `http://127.0.0.1:${port}/`);
const { page, press, see, texts, say, ask } = tab;

await ask("The weather");
await see(".assistant", "Let me look");
cut();
await see(".error", "Reconnecting");
isDown = false;
await see(".assistant strong", "Tuesday");
assert.deepEqual([(await tab.stored()).runs.length, await page.locator("table").count()], [1, 1]);

await say("An email");
await see("#notice", "team@example.com");
await page.route(
  "**/agent",
  async (route) => {
    await route.fetch();
    await route.abort();
  },
  { times: 1 },
);
await press("Approve");
await see(".assistant p", "Sent.");
assert.deepEqual([(await tab.stored()).runs.length, await texts("#notice .card")], [3, []]);

await press("New conversation");
await see("nav a", "The weather");
cut();
await page.getByRole("link", { name: "The weather" }).click();
await see(".error", "Reconnecting");
await say("Hello");
isDown = false;
await see(".assistant li");
assert.deepEqual(await texts(".user"), ["The weather", "An email", "Hello"]);

await browser.close();
cut();
proxy.close();
console.log('"passed"');
