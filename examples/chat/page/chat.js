/**
 * The conversation that is open, and its exchanges with the server, one after another.
 *
 * The server's copy counts. Whenever this page may be out of date, because a connection broke or
 * another tab was first, it reads the thread again and only then decides what is left to do.
 */

import { Refusal, followThread, startRun, stopRun } from "./api.js";
import { Thread } from "./thread.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {{message?: Json, answers?: Map<string, boolean>}} Request Neither means "try again". */

const ATTEMPTS = 3;
const MAX_PAUSE_MS = 4000;

export class Chat {
  thread = new Thread();
  /** How many exchanges are under way or waiting. */
  pending = 0;
  isOffline = false;
  /** The decisions so far, by interrupt. They are sent together. @type {Map<string, boolean>} */
  answers = new Map();
  /** The user's messages that the server has not taken yet. @type {Set<Json>} */
  unsent = new Set();
  #leaving = new AbortController();
  #queue = Promise.resolve();
  /** @type {Request | undefined} */
  #refused;
  #skipPause = () => {};

  /** @param {string} id @param {(event?: Json) => void} onChange */
  constructor(id, onChange) {
    this.id = id;
    this.onChange = onChange;
  }

  load() {
    this.#enqueue(() => this.#sync());
  }

  /** @param {string} content */
  send(content) {
    const message = { id: crypto.randomUUID(), role: "user", content };
    this.unsent.add(message);
    this.#enqueue(() => this.#exchange({ message }));
  }

  /** @param {string} interruptId @param {boolean} isApproved */
  answer(interruptId, isApproved) {
    const answers = this.answers.set(interruptId, isApproved);
    if (this.thread.interrupts.every(({ id }) => answers.has(id))) {
      this.answers = new Map();
      this.#enqueue(() => this.#exchange({ answers }));
    }
    this.onChange();
  }

  retry() {
    if (this.isOffline) this.#skipPause();
    else this.#enqueue(() => this.#exchange(this.#refused ?? {}));
  }

  async stop() {
    // If this fails, the run's own stream shows that the server is out of reach.
    await stopRun(this.id).catch(() => {});
  }

  /** A run goes on without this page for the server's grace period, and is there when it comes back. */
  leave() {
    this.onChange = () => {};
    this.#leaving.abort();
  }

  /** @param {() => Promise<void>} exchange */
  #enqueue(exchange) {
    this.pending++;
    this.onChange();
    this.#queue = this.#queue.then(exchange).finally(() => {
      this.pending--;
      this.onChange();
    });
  }

  /** @param {Request} request */
  async #exchange(request) {
    this.#refused = undefined;
    for (let attempt = 1; !this.#leaving.signal.aborted; attempt++) {
      try {
        for await (const event of startRun(this.#prepare(request), this.#leaving.signal)) {
          if (request.message) this.unsent.delete(request.message);
          this.#apply(event);
        }
        return;
      } catch (error) {
        const isFinal = error instanceof Refusal && error.status !== 409;
        if (!isFinal) await this.#sync();
        if (!isFinal && !this.#isStillWanted(request)) return;
        if (isFinal || attempt === ATTEMPTS) {
          this.#refused = request;
          this.thread.error = { message: /** @type {Error} */ (error).message };
          return;
        }
      }
    }
  }

  /** Shows the request at once, and returns the run's input. @param {Request} request */
  #prepare({ message, answers }) {
    const { thread } = this;
    const stored = [...thread.messages.values()].filter((known) => !this.unsent.has(known));
    const head = stored.at(-1)?.id ?? null;
    if (!message && !answers) {
      // Half an answer goes. Calls stay, even with no result: a tool may have run all the same.
      const stays = stored.findLastIndex(
        ({ role, toolCalls }) => role === "user" || role === "tool" || toolCalls?.length,
      );
      stored.length = stays + 1;
      thread.replace(stored);
    }
    if (message && !thread.messages.has(message.id)) thread.add(message);
    thread.error = undefined;
    this.onChange();
    const resume = thread.interrupts.map(({ id }) =>
      answers?.has(id)
        ? { interruptId: id, status: "resolved", payload: { approved: answers.get(id) } }
        : { interruptId: id, status: "cancelled" },
    );
    // The server has the history. Its last message says where this page is.
    const last = stored.findLast(({ role }) => role !== "activity");
    return {
      threadId: this.id,
      runId: crypto.randomUUID(),
      protocolVersion: "1.0",
      messages: [last, message].filter(Boolean),
      resume,
      forwardedProps: { "agui.head": head },
    };
  }

  /** Whether the stored thread shows that the request has not arrived. @param {Request} request */
  #isStillWanted({ message, answers }) {
    if (!message) return this.thread.interrupts.some(({ id }) => answers?.has(id));
    if (this.thread.messages.has(message.id)) this.unsent.delete(message);
    return this.unsent.has(message);
  }

  /** Reads the stored thread, and follows any run on it to its end. It tries until it succeeds. */
  async #sync() {
    const { signal } = this.#leaving;
    for (let pause = 250; !signal.aborted; pause = Math.min(2 * pause, MAX_PAUSE_MS)) {
      try {
        for await (const event of followThread(this.id, signal)) this.#apply(event);
        return;
      } catch (error) {
        this.isOffline = !(error instanceof Refusal && error.status === 404);
        if (!this.isOffline) {
          this.thread = new Thread();
          return;
        }
        this.onChange();
        await new Promise((resolve) => {
          this.#skipPause = () => resolve(undefined);
          setTimeout(resolve, pause);
        });
      }
    }
  }

  /** @param {Json} event */
  #apply(event) {
    this.isOffline = false;
    this.thread.apply(event);
    this.onChange(event);
  }
}
