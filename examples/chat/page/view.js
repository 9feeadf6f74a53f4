/** Draws a thread: only what changed, and at most once in an animation frame. */

import { COMPONENTS, component, element } from "./components.js";
import { markdown } from "./markdown.js";

/** @typedef {import("./stream.js").Json} Json */
/** @typedef {import("./thread.js").Thread} Thread */
/** @typedef {{send(text: string): void, retry(): void, answer(approved: boolean): void}} Actions */

const ERROR_TITLES = new Map([
  ["RATE_LIMIT", "Too many requests"],
  ["TIMEOUT", "Timed out"],
  ["MODEL_ERROR", "Model error"],
  ["CONTENT_FILTER", "Declined"],
]);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export class View {
  /** @type {Map<Json, {article: HTMLElement, body: HTMLElement, calls: HTMLElement, text: Text}>} */
  #drawn = new Map();
  #frame = 0;

  /** @param {Thread} thread @param {Actions} actions */
  constructor(thread, actions) {
    this.thread = thread;
    this.actions = actions;
    byId("log").replaceChildren();
    this.update();
  }

  update() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      for (const message of this.thread.changed)
        if (message.role !== "tool") this.#drawMessage(message);
      this.thread.changed.clear();
      this.#drawControls();
    });
  }

  /** Nothing is drawn after this. */
  close() {
    cancelAnimationFrame(this.#frame);
    this.#frame = -1;
  }

  /** @param {Json} message */
  #drawMessage(message) {
    let parts = this.#drawn.get(message);
    if (!parts) {
      const text = new Text();
      const [body, calls] = [element("div", { className: "plain" }, text), element("div", {})];
      parts = {
        article: element("article", { className: message.role }, body, calls),
        body,
        calls,
        text,
      };
      this.#drawn.set(message, parts);
      byId("log").append(parts.article);
    }
    const { article, body, calls, text } = parts;
    const content = message.content ?? "";
    if (message.role === "activity") {
      body.replaceChildren(component(message, this.actions.send));
    } else if (message.role !== "assistant" || this.thread.open.has(message.id)) {
      text.appendData(content.slice(text.length));
    } else if (text.isConnected) {
      body.replaceChildren(...markdown(content));
    }
    article.classList.toggle("stopped", message.metadata?.stopped === true);
    /** @type {Json[]} */
    const toolCalls = (message.toolCalls ?? []).filter(
      (/** @type {Json} */ call) => !COMPONENTS.has(call.function.name),
    );
    article.hidden = content === "" && toolCalls.length === 0;
    for (const [index, call] of toolCalls.entries())
      this.#drawCall(call, calls.children[index] ?? calls.appendChild(element("details", {})));
  }

  /** @param {Json} call @param {Element} details */
  #drawCall(call, details) {
    const { name, arguments: input } = call.function;
    const result = this.thread.results.get(call);
    const isWaiting =
      result === undefined &&
      this.thread.interrupts.some((interrupt) => interrupt.toolCallId === call.id);
    const status =
      result !== undefined
        ? "Done"
        : isWaiting
          ? "Waiting for you"
          : this.thread.running
            ? "Running…"
            : "Stopped";
    const summary = element("summary", {}, element("code", {}, name), element("span", {}, status));
    details.replaceChildren(
      summary,
      element("pre", {}, result === undefined ? input : `${input}\n→ ${result}`),
    );
    if (isWaiting) details.setAttribute("open", "");
  }

  #drawControls() {
    const { running, error, interrupts, wasCutOff } = this.thread;
    byId("send").hidden = Boolean(running);
    byId("stop").hidden = !running;
    byId("log").ariaBusy = String(Boolean(running));
    /** @param {string} label @param {() => void} onclick */
    const button = (label, onclick, className = "") =>
      element("button", { onclick, className }, label);
    /** @param {string} className @param {string} text @param {...HTMLElement} buttons */
    const card = (className, text, ...buttons) => [
      element("div", { className }, element("span", {}, text), ...buttons),
    ];
    /** @type {HTMLElement[]} */
    let notice = [];
    if (error) {
      const retry = error.code === "CONTENT_FILTER" ? [] : [button("Retry", this.actions.retry)];
      notice = card(
        "card error",
        `${ERROR_TITLES.get(error.code) ?? "Error"}: ${error.message}`,
        ...retry,
      );
    } else if (interrupts.length > 0) {
      const answers = [
        button("Decline", () => this.actions.answer(false)),
        button("Approve", () => this.actions.answer(true), "primary"),
      ];
      notice = card("card", interrupts.map((interrupt) => interrupt.message).join(" "), ...answers);
    } else if (wasCutOff) {
      notice = card("card", "The answer reached the model's length limit.");
    }
    byId("notice").replaceChildren(...notice);
  }
}
