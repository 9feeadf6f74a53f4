/** Reads each URL on standard input with Chromium's `EventSource`, and prints its events. */

import { text } from "node:stream/consumers";
import { launch } from "./browser.mjs";

const urls = (await text(process.stdin)).split("\n");
const browser = await launch();
const page = await browser.newPage();
await page.goto(new URL("/", urls[0]).href);

/** Runs in the page, until the browser gives the stream up. @param {string} url */
function read(url) {
  const source = new EventSource(url);
  /** @type {string[][]} */
  const events = [];
  for (const name of ["message", "tick"])
    source.addEventListener(name, ({ data, lastEventId }) =>
      events.push([name, data, lastEventId]),
    );
  return new Promise((resolve) => {
    source.onerror = () => source.readyState === EventSource.CLOSED && resolve(events);
  });
}

for (const url of urls) console.log(JSON.stringify(await page.evaluate(read, url)));
await browser.close();
