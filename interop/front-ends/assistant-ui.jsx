/** A page on assistant-ui, through its AG-UI runtime. The thread's id is the URL's fragment. */

import { HttpAgent } from "@ag-ui/client";
import {
  AssistantRuntimeProvider,
  ComposerPrimitive,
  MessagePrimitive,
  ThreadPrimitive,
  useAssistantTool,
} from "@assistant-ui/react";
import { useAgUiRuntime, useAgUiSetState, useAgUiState } from "@assistant-ui/react-ag-ui";
import { createRoot } from "react-dom/client";
import { storedHistory } from "./assistant-ui-history.mjs";

const threadId = location.hash.slice(1);
const agent = new HttpAgent({ url: "/agent", threadId });
agent.subscribe({ onRunStartedEvent: ({ agent }) => void (agent.pendingInterrupts = []) });
/** @type {(state: any) => void} */
let setState = () => {};
const history = storedHistory(`/threads/${threadId}`, agent, (state) => setState(state));
const onCancel = () =>
  void agent.fetch(`/threads/${threadId}/stop`, { method: "POST", headers: agent.headers });

/** @param {import("@assistant-ui/react").ToolCallMessagePartProps} props */
function Call({ approval, respondToApproval }) {
  if (!approval || approval.approved !== undefined) return null;
  // It rejects if the run that follows fails, which the message's status shows too.
  const approve = () => respondToApproval({ approved: true }).catch(console.warn);
  return <button onClick={approve}>Approve</button>;
}

/** @param {{data: {text: string}}} props */
const Note = ({ data }) => <p className="note">{data.text}</p>;
const parts = { tools: { Fallback: Call }, data: { by_name: { "agui-activity/note": Note } } };
const Message = () => <MessagePrimitive.Parts components={parts} />;
const locate = {
  toolName: "locate",
  parameters: /** @type {const} */ ({ type: "object", properties: {} }),
  execute: async () => "Rome",
};

function Thread() {
  useAssistantTool(locate);
  setState = useAgUiSetState();
  return (
    <>
      <p id="state">{JSON.stringify(useAgUiState())}</p>
      <ThreadPrimitive.Messages components={{ Message }} />
      <ComposerPrimitive.Root>
        <ComposerPrimitive.Input />
        <ComposerPrimitive.Cancel>Stop</ComposerPrimitive.Cancel>
      </ComposerPrimitive.Root>
    </>
  );
}

function Page() {
  const runtime = useAgUiRuntime({ agent, onCancel, adapters: { history } });
  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <Thread />
    </AssistantRuntimeProvider>
  );
}

createRoot(/** @type {HTMLElement} */ (document.getElementById("root"))).render(<Page />);
