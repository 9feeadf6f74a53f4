/** Drives the chat page at the first argument. A second argument is a path for a screenshot. */

import assert from "node:assert/strict";
import { launch } from "./browser.mjs";

const [url, screenshot] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1100, height: 720 } });
/** @type {Error[]} */
const errors = [];
page.on("pageerror", (error) => errors.push(error));
await page.goto(url);

/** @param {string} name */
const press = (name) => page.getByRole("button", { name, exact: true }).click();
/** @param {string} selector @param {string} [hasText] */
const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
/** Starts a new conversation. @param {string} text */
async function ask(text) {
  await press("New conversation");
  await page.waitForLoadState("networkidle");
  await page.waitForFunction(() => !document.querySelector("article"));
  await page.fill("#prompt", text);
  await press("Send");
}

await ask("Hello");
await see(".assistant p", "你好 👋 I am a scripted model.");
await see(".assistant li code", "weather");

await ask("Tell me a story");
await see(".assistant", "从前有一座山 ⛰️");
await press("Stop");
await see(".stopped");
const shown = (await page.textContent(".stopped")) ?? "";
await page.reload();
const saved = (await page.textContent(".stopped")) ?? "";
assert.ok(saved.startsWith(shown.trimEnd()) && saved.length < 2000, saved);

await ask("Another story");
await see(".assistant", "从前");
await ask("Write an email");
await see("summary", "Waiting for you");
assert.doesNotMatch((await page.textContent("#log")) ?? "", /从前/);
await see("nav a", "Write an email");
await page.reload();
await press("Approve");
await see("summary", "Done");
await see(".assistant p", "Sent.");
await page.getByRole("link", { name: "Another story" }).click();
await see(".stopped", "从前");

await ask("Draw a broken chart");
await see(".activity", "$1,200, $450");

await ask("Show some markup");
await see(".assistant pre", "<b>bold</b>");
assert.equal(await page.locator("#log :is(img, script, a, b)").count(), 0);
assert.equal(await page.title(), "agui chat");

await ask("Cause an error");
await see(".error", "Too many requests");
assert.doesNotMatch(await page.content(), /quota/);
await Promise.all([page.waitForRequest(/agent$/), press("Retry")]);

await ask("Give me a form");
await see("nav a", "Give me a form");
await page.getByLabel("Guests").fill("4");
await press("Submit");
await see(".user", "Guests: 4");

await ask("What is the weather in 北京?");
await see("td", "Monday");
assert.equal(await page.locator(".bar").count(), 0, "the table is drawn before the answer ends");
await see(".assistant strong", "Tuesday");
await see("nav a", "What is the weather");
assert.equal(await page.locator(".bar").count(), 3);
assert.equal(await page.locator(".stopped").count(), 0);
if (screenshot) await page.screenshot({ path: screenshot });
await page.fill("#prompt", "Thanks");
await Promise.all([page.waitForResponse(/threads$/), press("Send")]);
await page.reload();
await see("td", "Monday");

assert.deepEqual(errors, []);
await browser.close();
console.log('"passed"');
