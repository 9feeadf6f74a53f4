/** One conversation, and how events change it. It knows nothing of the page. */

/** @typedef {import("./stream.js").Json} Json */

export class Thread {
  /** What is still being written, by message id. @type {Map<string, Json>} */
  open = new Map();
  /** The latest tool call with each id, and its message. @type {Map<string, {call: Json, owner: Json}>} */
  calls = new Map();
  /** By call, since some providers use an id again. @type {Map<Json, string>} */
  results = new Map();
  /** The messages to draw again. @type {Set<Json>} */
  changed = new Set();
  /** @type {Map<string, Json>} */
  messages = new Map();
  /** @type {AbortController | undefined} */
  running;
  wasCutOff = false;

  /** @param {string} id @param {Json} saved */
  constructor(id, saved) {
    this.id = id;
    /** @type {Json[]} */
    this.interrupts = saved.interrupts ?? [];
    /** @type {Json | undefined} */
    this.error = saved.error;
    for (const message of saved.messages ?? []) this.add(message);
  }

  /** @param {Json} message */
  add(message) {
    this.messages.set(message.id, message);
    this.changed.add(message);
    for (const call of message.toolCalls ?? []) this.calls.set(call.id, { call, owner: message });
    const answered = this.calls.get(message.toolCallId);
    if (answered) {
      this.results.set(answered.call, message.content);
      this.changed.add(answered.owner);
    }
    return message;
  }

  /** @param {Json} event */
  apply(event) {
    const id =
      event.messageId ?? event.parentMessageId ?? this.calls.get(event.toolCallId)?.owner.id;
    const message = this.messages.get(id) ?? {};
    switch (event.type) {
      case "TEXT_MESSAGE_START":
      case "REASONING_MESSAGE_START":
        this.open.set(id, this.add({ id, role: event.role, content: "" }));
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
      case "TOOL_CALL_ARGS": {
        const known = this.calls.get(event.toolCallId);
        if (known) known.call.function.arguments += event.delta;
        break;
      }
      case "TOOL_CALL_RESULT":
        this.add({ id, role: "tool", toolCallId: event.toolCallId, content: event.content });
        break;
      case "ACTIVITY_SNAPSHOT":
        this.open.set(
          id,
          this.add(
            Object.assign(message, {
              id,
              role: "activity",
              activityType: event.activityType,
              content: event.content,
            }),
          ),
        );
        break;
      case "ACTIVITY_DELTA":
        for (const operation of event.patch) patch(message.content, operation);
        break;
      case "RUN_FINISHED":
        this.interrupts = event.outcome?.interrupts ?? [];
        this.wasCutOff = event.metadata?.finishReason === "length";
        break;
      case "RUN_ERROR":
        this.error = event;
    }
    // A component's last event has its final status.
    if (message.role === "activity" && (event.metadata?.status ?? "streaming") !== "streaming")
      this.open.delete(id);
    if (message.id) this.changed.add(message);
  }

  /** Marks what the run left unfinished, as the server does in its store. */
  endRun() {
    for (const message of this.open.values()) {
      message.metadata = { stopped: true };
      this.changed.add(message);
    }
    for (const { call, owner } of this.calls.values())
      if (!this.results.has(call)) this.changed.add(owner);
    this.open.clear();
    this.running = undefined;
  }
}

/**
 * Applies the kinds of JSON Patch operation that a growing component uses.
 * @param {Json} target
 * @param {Json} operation
 */
function patch(target, { op, path, value }) {
  const keys = String(path)
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (keys.includes("__proto__")) return;
  const last = keys.pop() ?? "";
  const parent = keys.reduce((outer, key) => outer[key], target);
  if (Array.isArray(parent))
    parent.splice(Number(last), op === "add" ? 0 : 1, ...(op === "remove" ? [] : [value]));
  else if (op === "remove") delete parent[last];
  else parent[last] = value;
}
