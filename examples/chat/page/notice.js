/** What is shown below the conversation: a broken connection, an error, or requests for approval. */

import { element } from "./components.js";

/** @typedef {import("./chat.js").Chat} Chat */

const ERROR_TITLES = new Map([
  ["RATE_LIMIT", "Too many requests"],
  ["TIMEOUT", "Timed out"],
  ["MODEL_ERROR", "Model error"],
  ["CONTENT_FILTER", "Declined"],
]);
const FINAL_ERRORS = ["CONTENT_FILTER", "CONTEXT_LENGTH"];

/** @param {string} label @param {() => void} onclick */
const button = (label, onclick, className = "") => element("button", { onclick, className }, label);

/** @param {string} className @param {string} text @param {...HTMLElement} parts */
const card = (className, text, ...parts) =>
  element("div", { className }, element("span", {}, text), ...parts);

/** @param {Chat} chat @returns {HTMLElement[]} */
export function notices(chat) {
  const { error, interrupts } = chat.thread;
  const retry = button("Retry", () => chat.retry());
  if (chat.isOffline)
    return [card("card error", "The server is out of reach. Reconnecting…", retry)];
  if (chat.pending > 0) return [];
  if (error) {
    const text = `${ERROR_TITLES.get(error.code) ?? "Error"}: ${error.message}`;
    return [
      FINAL_ERRORS.includes(error.code)
        ? card("card error", text)
        : card("card error", text, retry),
    ];
  }
  return interrupts.map((interrupt) => approval(chat, interrupt));
}

/** @param {Chat} chat @param {import("./api.js").Json} interrupt */
function approval(chat, { id, message, toolCallId }) {
  const shown = element(
    "pre",
    {},
    chat.thread.calls.get(toolCallId)?.call.function.arguments ?? "",
  );
  if (chat.answers.has(id))
    return card("card", `${message} ${chat.answers.get(id) ? "Approved." : "Declined."}`, shown);
  const decline = button("Decline", () => chat.answer(id, false));
  return card(
    "card",
    message,
    decline,
    button("Approve", () => chat.answer(id, true), "primary"),
    shown,
  );
}
