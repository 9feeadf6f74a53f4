/** One conversation, and how events change it. It knows nothing of the page or the network. */

import { patch } from "./patch.js";

/** @typedef {import("./api.js").Json} Json */

export class Thread {
  /** @type {Map<string, Json>} */
  messages = new Map();
  /** The ids of the messages that are still being written. @type {Set<string>} */
  open = new Set();
  /** Why a message is not whole, by its id. @type {Map<string, "stopped" | "length">} */
  marks = new Map();
  /** Each tool call by its id. @type {Map<string, {call: Json, owner: Json, result?: string}>} */
  calls = new Map();
  /** The messages to draw again. @type {Set<Json>} */
  changed = new Set();
  /** All that was drawn before is gone. */
  wasReplaced = true;
  isRunning = false;
  /** @type {Json[]} */
  interrupts = [];
  /** @type {Json | undefined} */
  error;

  /** @param {Json} message */
  add(message) {
    this.messages.set(message.id, message);
    this.changed.add(message);
    for (const call of message.toolCalls ?? []) this.calls.set(call.id, { call, owner: message });
    const answered = this.calls.get(message.toolCallId);
    if (answered) {
      answered.result = message.content;
      this.changed.add(answered.owner);
    }
    return message;
  }

  /** @param {Json[]} messages */
  replace(messages) {
    for (const collection of [this.messages, this.open, this.calls, this.changed])
      collection.clear();
    this.wasReplaced = true;
    for (const message of messages) this.add(message);
  }

  /** @param {Json} event */
  apply(event) {
    const known = this.calls.get(event.toolCallId);
    const id = event.messageId ?? event.parentMessageId ?? known?.owner.id;
    const message = this.messages.get(id) ?? {};
    switch (event.type) {
      case "RUN_STARTED":
        Object.assign(this, { isRunning: true, interrupts: [], error: undefined });
        this.#redrawOpenCalls();
        break;
      case "MESSAGES_SNAPSHOT":
        this.#restore(event);
        break;
      case "TEXT_MESSAGE_START":
      case "REASONING_MESSAGE_START":
        this.add({ id, role: event.role, content: "" });
        this.open.add(id);
        break;
      case "TEXT_MESSAGE_CONTENT":
      case "REASONING_MESSAGE_CONTENT":
        message.content += event.delta;
        break;
      case "TEXT_MESSAGE_END":
      case "REASONING_MESSAGE_END":
        this.open.delete(id);
        break;
      case "TOOL_CALL_START": {
        const owner = message.id ? message : this.add({ id, role: "assistant" });
        const call = {
          id: event.toolCallId,
          type: "function",
          function: { name: event.toolCallName, arguments: "" },
        };
        (owner.toolCalls ??= []).push(call);
        this.calls.set(call.id, { call, owner });
        break;
      }
      case "TOOL_CALL_ARGS":
        if (known) known.call.function.arguments += event.delta;
        break;
      case "TOOL_CALL_RESULT":
        this.add({ id, role: "tool", toolCallId: event.toolCallId, content: event.content });
        break;
      case "ACTIVITY_SNAPSHOT": {
        const { activityType, content } = event;
        this.add(Object.assign(message, { id, role: "activity", activityType, content }));
        break;
      }
      case "ACTIVITY_DELTA":
        for (const operation of event.patch) patch(message.content, operation);
        break;
      case "RUN_FINISHED":
      case "RUN_ERROR":
        this.#end(event);
    }
    if (message.id) this.changed.add(message);
  }

  /** @param {Json} snapshot */
  #restore({ messages, metadata }) {
    this.marks.clear();
    this.replace(messages);
    for (const id of Object.keys(metadata?.["agui.statuses"] ?? {})) this.#mark(id, "stopped");
    for (const [id, reason] of Object.entries(metadata?.["agui.finishReasons"] ?? {}))
      if (reason === "length") this.#markLength(id);
  }

  /** @param {Json} event */
  #end(event) {
    for (const id of [...this.open, ...(event.metadata?.["agui.aborted"] ?? [])])
      this.#mark(id, "stopped");
    if (event.metadata?.finishReason === "length")
      this.#markLength([...this.messages.keys()].at(-1));
    this.open.clear();
    this.isRunning = false;
    this.interrupts = event.outcome?.interrupts ?? [];
    this.error = event.type === "RUN_ERROR" ? event : undefined;
    this.#redrawOpenCalls();
  }

  /** A tool's result is not shown by itself, so the mark goes to what is before it. @param {string} [lastId] */
  #markLength(lastId) {
    const messages = [...this.messages.values()];
    const upToLast = messages.slice(0, messages.findIndex(({ id }) => id === lastId) + 1);
    this.#mark(upToLast.findLast(({ role }) => role !== "tool")?.id, "length");
  }

  /** @param {string} id @param {"stopped" | "length"} mark */
  #mark(id, mark) {
    const message = this.messages.get(id);
    if (!message) return;
    this.marks.set(id, mark);
    this.changed.add(message);
  }

  #redrawOpenCalls() {
    for (const { owner, result } of this.calls.values())
      if (result === undefined) this.changed.add(owner);
  }
}
