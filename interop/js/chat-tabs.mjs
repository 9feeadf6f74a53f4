/** One conversation of the chat page at the first argument, in two tabs. */

import assert from "node:assert/strict";
import { launch } from "./browser.mjs";
import { openTab } from "./chat-page.mjs";

const browser = await launch();
const context = await browser.newContext();
const one = await openTab(context, process.argv[2]);
await one.ask("Hello");
await one.see(".assistant li");
const two = await openTab(context, one.page.url());
await two.see(".assistant li");

await one.say("An essay");
await one.see(".stopped");
await two.say("Some markup");
await two.see(".assistant pre");
assert.deepEqual(await two.texts(".user"), ["Hello", "An essay", "Some markup"]);

// The first tab is stale again, and the second joins in mid-answer and stops it.
await one.say("A story");
await one.see(".assistant", "从前");
await two.page.reload();
await two.see(".assistant", "从前");
await two.press("Stop");
for (const tab of [one, two]) await tab.see("[data-mark=Stopped] p", "从前");
assert.deepEqual(await one.texts("article"), await two.texts("article"));

await one.say("An email");
await one.see("#notice", "team@example.com");
await two.page.reload();
await one.press("Approve");
await one.see(".assistant p", "Sent.");
await two.press("Decline");
await two.see(".assistant p", "Sent.");
const { messages } = await two.stored();
const results = messages.filter((/** @type {any} */ { message }) => message.role === "tool");
assert.equal(results.length, 1);

await one.say("The weather");
await one.see(".activity th");
await one.page.evaluate(() => fetch(`threads/${location.hash.slice(1)}/stop`, { method: "POST" }));
await one.see(".activity[data-mark=Stopped]");
await two.page.reload();
await two.see(".activity[data-mark=Stopped]");

await browser.close();
console.log('"passed"');
