/** Joins the controls, the thread in the URL's fragment, and the runs. */

import { element } from "./components.js";
import { events, post } from "./stream.js";
import { Thread } from "./thread.js";
import { View, byId } from "./view.js";

/** @typedef {import("./stream.js").Json} Json */

const prompt = /** @type {HTMLTextAreaElement} */ (byId("prompt"));
/** @type {View | undefined} */
let current;

/**
 * Starts a run, or follows one that the server has kept.
 * @param {View} view @param {Json[]} resume @param {string | null} token
 */
async function start(view, resume = [], token = null) {
  const { thread } = view;
  const { signal } = (thread.running = new AbortController());
  Object.assign(thread, { interrupts: [], error: undefined, wasCutOff: false });
  view.update();
  const input = {
    threadId: thread.id,
    runId: crypto.randomUUID(),
    protocolVersion: "1.0",
    messages: [...thread.messages.values()].filter(({ role }) => role !== "activity"),
    resume,
  };
  try {
    const response = await (token
      ? fetch(`agent?resume=${token}`, { signal })
      : post(input, signal));
    token ??= response.headers.get("agui-resume-token");
    if (token) {
      // A reload only leaves a resumable run, and Stop is a request of its own.
      sessionStorage.setItem(
        thread.id,
        JSON.stringify({ token, messages: [...thread.messages.values()] }),
      );
      signal.onabort = () => {
        sessionStorage.removeItem(thread.id);
        void fetch(`agent?resume=${token}`, { method: "DELETE" });
      };
    }
    for await (const event of events(response)) {
      thread.apply(event);
      view.update();
    }
    sessionStorage.removeItem(thread.id);
  } catch (error) {
    if (!signal.aborted) thread.error = { message: /** @type {Error} */ (error).message };
  }
  thread.endRun();
  view.update();
  await listThreads();
}

/** @type {import("./view.js").Actions} */
const actions = {
  send(text) {
    if (!current || current.thread.running || text.trim() === "") return;
    const { thread } = current;
    thread.add({ id: crypto.randomUUID(), role: "user", content: text });
    byId("scroller").scrollTop = 0;
    void start(
      current,
      thread.interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" })),
    );
  },
  answer(approved) {
    if (!current || current.thread.running) return;
    void start(
      current,
      current.thread.interrupts.map(({ id }) => ({
        interruptId: id,
        status: "resolved",
        payload: { approved },
      })),
    );
  },
  // What tools have done stays in the history, so that none runs twice. Half messages go.
  retry() {
    if (!current || current.thread.running) return;
    const messages = [...current.thread.messages.values()];
    while (messages.length > 0 && !["user", "tool"].includes(messages.at(-1)?.role)) messages.pop();
    void start(show(new Thread(current.thread.id, { messages })));
  },
};

/** @param {Thread} thread */
function show(thread) {
  current?.close();
  return (current = new View(thread, actions));
}

async function openThread() {
  // Closing the connection stops the run, and the server saves what there is.
  current?.thread.running?.abort();
  current?.close();
  current = undefined;
  if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
  const id = location.hash.slice(1);
  const kept = JSON.parse(sessionStorage.getItem(id) ?? "null");
  const isKept =
    kept && (await fetch(`agent?resume=${kept.token}`, { headers: { "last-event-id": "end" } })).ok;
  if (!isKept) sessionStorage.removeItem(id);
  const saved = isKept ? kept : await (await fetch(`threads/${encodeURIComponent(id)}`)).json();
  if (location.hash.slice(1) !== id) return;
  const view = show(new Thread(id, saved));
  if (isKept) void start(view, [], kept.token);
  await listThreads();
}

async function listThreads() {
  /** @type {Json[]} */
  const threads = await (await fetch("threads")).json();
  const links = threads.map(({ id, title }) =>
    element("a", { href: `#${id}`, ariaCurrent: String(`#${id}` === location.hash) }, title),
  );
  byId("threads").replaceChildren(...links);
}

/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  if (!current || current.thread.running) return;
  actions.send(prompt.value);
  prompt.value = "";
}

byId("composer").onsubmit = submit;
// While an input method composes, Enter picks a word.
prompt.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
});
byId("stop").onclick = () => current?.thread.running?.abort();
byId("new").onclick = () => (location.hash = crypto.randomUUID());
window.onhashchange = openThread;
await openThread();
