/** Gives assistant-ui a thread that agui has stored, and follows a run that is under way on it. */

import { HttpAgent } from "@ag-ui/client";
import { ExportedMessageRepository } from "@assistant-ui/react";
import { fromAgUiMessages } from "@assistant-ui/react-ag-ui";

class Follower extends HttpAgent {
  requestInit() {
    return { method: "GET", headers: this.headers, signal: this.abortController.signal };
  }
}

/**
 * @param {string} url The thread's, such as `/threads/ID`.
 * @param {HttpAgent} agent Its headers and its `fetch` sign the request in.
 * @param {(state: any) => void} setState
 * @returns {import("@assistant-ui/react").ThreadHistoryAdapter}
 */
export function storedHistory(url, { headers, fetch }, setState) {
  const follower = new Follower({ url: `${url}/events`, headers, fetch });
  follower.subscribe({ onStateChanged: ({ state }) => setState(state) });
  let storedCount = 0;
  let isOver = false;
  let wake = () => {};
  const changed = () => new Promise((resolve) => (wake = () => resolve(undefined)));
  /**
   * assistant-ui looks for open interrupts in the metadata of the message that waits.
   * @param {import("@ag-ui/client").Message[]} messages
   */
  function convert(messages) {
    const interrupts = follower.pendingInterrupts;
    const last = messages.findLast(({ role }) => role === "assistant");
    const waiting = { ...last, metadata: { custom: { agui: { interrupts } } } };
    return fromAgUiMessages(
      messages.map((message) => (interrupts.length > 0 && message === last ? waiting : message)),
    );
  }

  return {
    // The stream's first run is the history. A second one is under way.
    async load() {
      let runs = 0;
      const onRunStartedEvent = () => {
        if (++runs < 2) return;
        storedCount = follower.messages.length;
        wake();
      };
      const onMessagesChanged = () => void (runs > 1 && wake());
      const loaded = changed();
      /** @param {any} error A thread that has no run yet is not stored. */
      const unlessNew = (error) => (error.status === 404 ? undefined : Promise.reject(error));
      const run = follower.runAgent({}, { onRunStartedEvent, onMessagesChanged }).catch(unlessNew);
      await Promise.race([loaded, run.finally(() => ((isOver = true), wake()))]);
      const messages = convert(
        isOver ? follower.messages : follower.messages.slice(0, storedCount),
      );
      return { ...ExportedMessageRepository.fromArray(messages), unstable_resume: !isOver };
    },
    async *resume() {
      for (let isLast = false; !isLast;) {
        isLast = isOver;
        const next = changed();
        const answer = convert(follower.messages.slice(storedCount));
        const { status, metadata } = /** @type {any} */ (answer.at(-1) ?? {});
        yield {
          content: answer.flatMap(({ content }) => (Array.isArray(content) ? content : [])),
          ...(follower.pendingInterrupts.length > 0 && { status, metadata }),
        };
        if (!isLast) await next;
      }
    },
    // The server saves each run by itself.
    async append() {},
  };
}
