/** Takes the page of the front end that the second argument names through a conversation. */

import assert from "node:assert/strict";
import { launch } from "../js/browser.mjs";

const [origin, name] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage();
page.setDefaultTimeout(20_000);
page.on("pageerror", (error) => assert.fail(error));
await page.route(
  (url) => url.origin !== origin,
  (route) => {
    console.error(`the page asked for ${route.request().url()}`);
    return route.abort();
  },
);
const keepsThreads = name !== "use-chat";

/** @param {string} text */
const see = (text) => page.getByText(text).first().waitFor();
/** @returns {Promise<any>} */
const stored = async () => (await fetch(`${origin}/threads/one`)).json();
/** Waits until the thread has this many runs, and they have ended. @param {number} count */
async function afterRuns(count) {
  for (let tries = 0; tries < 200; tries++) {
    const { runs } = await stored();
    assert.ok(runs.length <= count, `${runs.length} runs, where ${count} were expected`);
    if (runs.length === count && (runs.at(-1).outcome ?? runs.at(-1).error)) return runs.at(-1);
    await page.waitForTimeout(100);
  }
  assert.fail(`run ${count} did not end`);
}
/** @param {string} text */
async function say(text) {
  await page.waitForTimeout(500);
  await page.locator("textarea").first().fill(text);
  await page.keyboard.press("Enter");
}

await page.goto(`${origin}/pages/${name}#one`, { waitUntil: "networkidle" });
await say("weather");
await see("It says: Sunny in Oslo.");
await afterRuns(1);
if (keepsThreads) await see('{"city":"Oslo"}');
else await page.locator(".reasoning", { hasText: "They want a forecast." }).waitFor();

await say("locate");
await see("It says: Rome");
await afterRuns(3);

await say("note");
await page.locator(".note", { hasText: "Bring a coat." }).waitFor();
await afterRuns(4);

await say("book");
await afterRuns(5);
if (keepsThreads) await page.reload();
await page.getByRole("button", { name: "Approve" }).click();
await see("It says: Booked Oslo.");
await afterRuns(6);

await say("count");
await see("n3 ");
await page
  .getByRole("button", { name: "Stop" })
  .or(page.getByTestId("copilot-send-button"))
  .click();
assert.equal((await afterRuns(7)).outcome.type, "cancelled");

if (keepsThreads) {
  await say("count again");
  await see("m3 ");
  await page.reload();
  await see("m3 ");
  assert.equal(
    (await stored()).runs.at(-1).outcome,
    undefined,
    "it is followed while it is under way",
  );
  await see("m99");
  await afterRuns(8);
  for (const earlier of ["Bring a coat.", "It says: Booked Oslo.", '{"city":"Oslo"}'])
    await see(earlier);
  assert.equal(await page.getByText("m0 m1 ").count(), 1);
  await say("weather");
  await afterRuns(9);
}

// Two approvals at once, after which the model fails. The chat must go on.
const before = (await stored()).runs.length;
await say("book twice");
await afterRuns(before + 1);
const approvals = page.getByRole("button", { name: "Approve" });
await approvals.nth(1).click();
await approvals.nth(0).click();
assert.ok((await afterRuns(before + 2)).error);
if (name === "use-chat") await see("not able to take this request");
await say("weather");
assert.equal((await afterRuns(before + 3)).error, undefined);

if (name === "copilotkit") await page.locator("#threads", { hasText: "weather" }).waitFor();

const { messages } = await stored();
const parents = new Set(messages.map((/** @type {any} */ { parent }) => parent));
assert.equal(parents.size, messages.length, "the thread has one branch");
await browser.close();
console.log('"passed"');
