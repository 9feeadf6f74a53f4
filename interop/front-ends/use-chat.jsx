/** A page on the Vercel AI SDK's `useChat`. The chat's id is the URL's fragment. */

import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import { createRoot } from "react-dom/client";

const tools = [{ name: "locate", description: "Finds the user." }];
const transport = new DefaultChatTransport({ api: "/chat", body: { tools } });

function Page() {
  /** @type {ReturnType<typeof useChat>} */
  const chat = useChat({
    id: location.hash.slice(1),
    transport,
    sendAutomaticallyWhen: (chat) =>
      lastAssistantMessageIsCompleteWithToolCalls(chat) ||
      lastAssistantMessageIsCompleteWithApprovalResponses(chat),
    onToolCall: ({ toolCall: { toolName, toolCallId } }) => {
      if (toolName === "locate")
        void chat.addToolOutput({ tool: toolName, toolCallId, output: "Rome" });
    },
  });
  /** @param {any} part @param {number} key */
  function draw(part, key) {
    if (part.type === "text" || part.type === "reasoning")
      return (
        <p key={key} className={part.type}>
          {part.text}
        </p>
      );
    if (part.type === "data-component")
      return (
        <p key={key} className="note">
          {part.data.component.text}
        </p>
      );
    if (part.state !== "approval-requested") return null;
    const approve = () => chat.addToolApprovalResponse({ id: part.approval.id, approved: true });
    return (
      <button key={key} onClick={approve}>
        Approve
      </button>
    );
  }
  /** @param {import("react").KeyboardEvent<HTMLTextAreaElement>} event */
  function sendOnEnter({ key, currentTarget }) {
    if (key === "Enter") void chat.sendMessage({ text: currentTarget.value });
  }
  return (
    <>
      {chat.messages.flatMap(({ parts }) => parts).map(draw)}
      <p id="error">{chat.error?.message}</p>
      <textarea onKeyDown={sendOnEnter} />
      <button onClick={chat.stop}>Stop</button>
    </>
  );
}

createRoot(/** @type {HTMLElement} */ (document.getElementById("root"))).render(<Page />);
