/** Takes the Leptos example at the first argument through a conversation. */

import assert from "node:assert/strict";
import { launch } from "./browser.mjs";

const browser = await launch();
const page = await browser.newPage();
page.setDefaultTimeout(20_000);
page.on("pageerror", (error) => assert.fail(error));

/** @param {string} selector @param {string} hasText */
const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
/** @param {string} text */
async function say(text) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

await page.goto(`${process.argv[2]}/index.html`);
await say("hang");
await see(".assistant[data-status=streaming]", "<b>Half</b> 北京");
await page.getByRole("button", { name: "Stop" }).click();
await see("[role=status]", "stopped");
await see(".assistant[data-status=aborted]", "Half");

await say("title");
await see(".assistant", "It says: agui in a browser");
await see("[role=status]", "success");

await say("refuse");
await see("[role=status]", "429");
assert.equal(await page.getByLabel("Message").inputValue(), "refuse");
assert.deepEqual(await page.locator(".user").allTextContents(), ["hang", "title"]);

await page.goto(`${process.argv[2]}/index.html?idle=1500`);
await say("hang");
await see("[role=status]", "sent nothing for 1.5s");

await browser.close();
console.log('"passed"');
