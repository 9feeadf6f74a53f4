/** Draws a conversation: only what changed, and at most once in an animation frame. */

import { renderMarkdown } from "./api.js";
import { COMPONENTS, component, element } from "./components.js";
import { notices } from "./notice.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {{article: HTMLElement, body: HTMLElement, calls: HTMLElement, text: Text, isRendered?: boolean}} Parts */

const MARKS = new Map([
  ["stopped", "Stopped"],
  ["length", "The answer reached the model's length limit."],
]);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export class View {
  /** @type {Map<Json, Parts>} */
  #drawn = new Map();
  /** The finished texts of this frame, whose Markdown is rendered in one request. @type {Parts[]} */
  #finished = [];
  #frame = 0;

  /** @param {import("./chat.js").Chat} chat */
  constructor(chat) {
    this.chat = chat;
    this.#draw();
  }

  update() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  close() {
    cancelAnimationFrame(this.#frame);
  }

  #draw() {
    const { thread, pending } = this.chat;
    this.#frame = 0;
    if (thread.wasReplaced) {
      thread.wasReplaced = false;
      this.#drawn.clear();
      byId("log").replaceChildren();
    }
    for (const message of thread.changed) if (message.role !== "tool") this.#drawMessage(message);
    thread.changed.clear();
    // Until that succeeds, the text stays as the model wrote it.
    if (this.#finished.length > 0) renderAll(this.#finished.splice(0)).catch(() => {});

    const isBusy = pending > 0 && (thread.isRunning || this.chat.unsent.size > 0);
    byId("send").hidden = isBusy;
    byId("stop").hidden = !isBusy;
    byId("log").ariaBusy = String(isBusy);
    byId("notice").replaceChildren(...notices(this.chat));
  }

  /** @param {Json} message */
  #drawMessage(message) {
    const { thread } = this.chat;
    const parts = this.#drawn.get(message) ?? this.#addMessage(message);
    const { article, body, calls, text } = parts;
    const content = message.content ?? "";
    if (message.role === "activity") {
      body.replaceChildren(component(message, (answer) => this.chat.send(answer)));
    } else {
      text.appendData(content.slice(text.length));
    }
    if (
      message.role === "assistant" &&
      content &&
      !thread.open.has(message.id) &&
      !parts.isRendered
    ) {
      parts.isRendered = true;
      this.#finished.push(parts);
    }
    const mark = MARKS.get(thread.marks.get(message.id) ?? "");
    if (mark) article.dataset.mark = mark;
    article.classList.toggle("stopped", mark !== undefined);

    /** @type {Json[]} */
    const toolCalls = message.toolCalls ?? [];
    const shownCalls = toolCalls.filter((call) => !COMPONENTS.has(call.function.name));
    article.hidden = content === "" && shownCalls.length === 0;
    for (const [index, call] of shownCalls.entries())
      this.#drawCall(call, calls.children[index] ?? calls.appendChild(element("details", {})));
  }

  /** @param {Json} message @returns {Parts} */
  #addMessage(message) {
    const text = new Text();
    const [body, calls] = [element("div", { className: "plain" }, text), element("div", {})];
    const parts = {
      article: element("article", { className: message.role }, body, calls),
      body,
      calls,
      text,
    };
    this.#drawn.set(message, parts);
    byId("log").append(parts.article);
    return parts;
  }

  /** @param {Json} call @param {Element} details */
  #drawCall(call, details) {
    const { calls, interrupts, isRunning } = this.chat.thread;
    const { name, arguments: input } = call.function;
    const result = calls.get(call.id)?.result;
    let status = isRunning ? "Running…" : "Stopped";
    if (interrupts.some(({ toolCallId }) => toolCallId === call.id)) status = "Waiting for you";
    if (result !== undefined) status = "Done";
    details.replaceChildren(
      element("summary", {}, element("code", {}, name), element("span", {}, status)),
      element("pre", {}, result === undefined ? input : `${input}\n→ ${result}`),
    );
  }
}

/** @param {Parts[]} finished */
async function renderAll(finished) {
  const pages = await renderMarkdown(finished.map(({ text }) => text.data));
  for (const [index, { body }] of finished.entries()) {
    Object.assign(body, { className: "", innerHTML: pages[index] });
    for (const link of body.querySelectorAll("a"))
      Object.assign(link, { target: "_blank", rel: "noreferrer" });
  }
}
