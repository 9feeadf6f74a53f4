// Reloads the resumable chat page at the first argument in the middle of an answer.
import assert from "node:assert/strict";
import { launch } from "./browser.mjs";

const browser = await launch();
const page = await browser.newPage();
await page.goto(process.argv[2], { waitUntil: "networkidle" });
/** @param {string} question @param {string} firstWords */
async function askAndReload(question, firstWords) {
  await page.fill("#prompt", question);
  await page.click("#send");
  await page.getByText(firstWords).waitFor();
  await page.reload();
  await page.getByText(firstWords).waitFor();
}

await askAndReload("The weather", "Let me look");
await page.locator(".assistant strong", { hasText: "Tuesday" }).waitFor();
await page.locator("nav a").waitFor();
assert.deepEqual(
  [
    await page.locator(".user").count(),
    await page.locator("table").count(),
    await page.locator(".stopped").count(),
  ],
  [1, 1, 0],
);

await askAndReload("A story", "从前");
await Promise.all([
  page.waitForResponse((response) => response.request().method() === "DELETE"),
  page.click("#stop"),
]);
await page.locator(".stopped").waitFor();
await browser.close();
console.log('"passed"');
