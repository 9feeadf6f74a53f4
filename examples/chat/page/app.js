/** Joins the controls, the list of conversations, and the one in the URL's fragment. */

import { listThreads } from "./api.js";
import { Chat } from "./chat.js";
import { element } from "./components.js";
import { View, byId } from "./view.js";

/** Stop takes the place of Send, so it waits out the second half of a double click. */
const DOUBLE_CLICK_MS = 500;

const prompt = /** @type {HTMLTextAreaElement} */ (byId("prompt"));
const stop = /** @type {HTMLButtonElement} */ (byId("stop"));
/** @type {View | undefined} */
let current;
let listedPages = 1;
let listings = 0;

/** @param {string} id @param {boolean} isNew */
function show(id, isNew) {
  // What could not be sent is not lost with its conversation.
  for (const { content } of current?.chat.unsent ?? []) prompt.value ||= content;
  current?.chat.leave();
  current?.close();
  const chat = new Chat(id, (event) => {
    current?.update();
    if (event?.type.startsWith("RUN_")) void drawList();
  });
  current = new View(chat);
  if (!isNew) chat.load();
  void drawList();
}

function showFromUrl() {
  if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
  show(decodeURIComponent(location.hash.slice(1)), false);
}

async function drawList() {
  const listing = ++listings;
  const listed = await listThreads(listedPages).catch(() => undefined);
  // Without the server the old list stays, and a slow answer must not replace a newer one.
  if (!listed || listing !== listings) return;
  const links = listed.threads.map(({ id, title }) => {
    const properties = {
      href: `#${encodeURIComponent(id)}`,
      ariaCurrent: String(id === current?.chat.id),
    };
    return element("a", properties, title || "Untitled");
  });
  const onclick = () => {
    listedPages++;
    void drawList();
  };
  if (listed.hasMore) links.push(element("button", { onclick }, "More"));
  byId("threads").replaceChildren(...links);
}

/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  if (prompt.value.trim() === "" || current?.chat.thread.isRunning) return;
  current?.chat.send(prompt.value);
  prompt.value = "";
  byId("scroller").scrollTop = 0;
  stop.disabled = true;
  setTimeout(() => (stop.disabled = false), DOUBLE_CLICK_MS);
}

byId("composer").onsubmit = submit;
// While an input method composes, Enter picks a word.
prompt.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
});
stop.onclick = () => current?.chat.stop();
byId("new").onclick = () => {
  const id = crypto.randomUUID();
  history.pushState(null, "", `#${id}`);
  show(id, true);
  prompt.focus();
};
window.onhashchange = showFromUrl;
showFromUrl();
