/** A tab with the chat page, and what its tests do there. */

import assert from "node:assert/strict";

/** @param {import("playwright-core").BrowserContext} context @param {string} url */
export async function openTab(context, url) {
  const page = await context.newPage();
  page.on("pageerror", (error) => assert.fail(error));
  await page.goto(url);
  const tab = {
    page,
    /** @param {string} name */
    press: (name) => page.getByRole("button", { name, exact: true }).first().click(),
    /** @param {string} selector @param {string} [hasText] */
    see: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(),
    /** @param {string} selector */
    texts: (selector) => page.locator(selector).allTextContents(),
    /** @param {string} text */
    async say(text) {
      await page.fill("#prompt", text);
      await tab.press("Send");
    },
    /** Starts a new conversation. @param {string} text */
    async ask(text) {
      await tab.press("New conversation");
      await tab.say(text);
    },
    /** What the server has stored of the conversation that is open. @returns {Promise<any>} */
    stored: () =>
      page.evaluate(async () => (await fetch(`threads/${location.hash.slice(1)}`)).json()),
  };
  return tab;
}
