/** Drives the chat page at the first argument. A second argument is a path for a screenshot. */

import assert from "node:assert/strict";
import { launch } from "./browser.mjs";
import { openTab } from "./chat-page.mjs";

const [url, screenshot] = process.argv.slice(2);
const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1100, height: 720 } });
const { page, press, see, texts, say, ask } = await openTab(context, url);

await ask("Hello");
await see(".assistant p", "你好 👋 I am a scripted model.");
await see(".assistant li code", "weather");

await press("New conversation");
await page.keyboard.type("Tell me a story");
await page.dblclick("#send");
await see("nav a", "Tell me a story");
await page.waitForFunction(
  () => (document.querySelector(".assistant")?.textContent?.length ?? 0) > 150,
);
assert.deepEqual([await texts(".user"), await texts(".stopped")], [["Tell me a story"], []]);
await press("Stop");
await see(".stopped p");
const shown = await texts(".stopped");
await page.reload();
await see(".stopped p");
assert.deepEqual(await texts(".stopped"), shown);

await ask("Write two emails");
await see("#notice", "press@example.com");
await page.reload();
await press("Approve");
await press("Decline");
await see(".assistant p", "Sent. The user declined");

await ask("Draw a broken chart");
await see(".activity", "$1,200, $450");

await ask("Show some markup");
await see(".assistant pre", "<b>bold</b>");
assert.equal(await page.locator("#log :is(img, script, a, b)").count(), 0);
assert.equal(await page.title(), "agui chat");
assert.deepEqual(await texts("td"), ["one", "", "three"]);

await ask("Cause an error");
await see(".error", "Too many requests");
assert.doesNotMatch(await page.content(), /overloaded/);
await Promise.all([page.waitForRequest(/agent$/), press("Retry")]);

await ask("Write an essay");
await see("[data-mark*=length]");
await say("Hello");
await see(".assistant li");
await page.reload();
await see("[data-mark*=length]", "This essay");

await page.setViewportSize({ width: 320, height: 600 });
await ask("Give me a form");
await see("label", "Day");
await see("#send");
await press("Submit");
assert.equal(await page.locator(".user").count(), 1, "an empty form is not sent");
const day = await page.getByLabel("Day").boundingBox();
assert.ok(day && day.x + day.width < 320);
for (const [label, value] of Object.entries({ Name: "A", Guests: "4", Day: "2030-01-31" }))
  await page.getByLabel(label).fill(value);
await say("Hello");
await press("Submit");
await see(".user", "Guests: 4");
await page.setViewportSize({ width: 1100, height: 720 });

await ask("What is the weather in 北京?");
await see("td", "Monday");
assert.equal(await page.locator(".bar").count(), 0, "the table is drawn before the answer ends");
await page.reload();
await see(".assistant strong", "Tuesday");
const counts = [".user", "table", ".bar", ".stopped"].map((selector) =>
  page.locator(selector).count(),
);
assert.deepEqual(await Promise.all(counts), [1, 1, 3, 0]);
if (screenshot) await page.screenshot({ path: screenshot });

await page.evaluate(async () => {
  for (let number = 0; number < 110; number++) {
    const messages = [{ id: "u", role: "user", content: `error ${number}` }];
    const body = JSON.stringify({ threadId: `t${number}`, runId: "r", messages });
    await (
      await fetch("agent", {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
      })
    ).text();
  }
});
await page.reload();
await press("More");
await see("nav a", "error 10");
await page.waitForFunction(() => document.querySelectorAll("nav a").length === 100);
await press("More");
await page.getByRole("link", { name: "Tell me a story" }).click();
await see(".stopped", "从前");

await browser.close();
console.log('"passed"');
