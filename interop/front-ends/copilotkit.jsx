/** A page on CopilotKit, whose runtime is the Rust server. The thread's id is the URL's fragment. */

import {
  CopilotChat,
  CopilotKitProvider,
  useAgent,
  useFrontendTool,
  useInterrupt,
  useThreads,
} from "@copilotkit/react-core/v2";
import { useEffect } from "react";
import { createRoot } from "react-dom/client";
import { z } from "zod";

const note = {
  activityType: "note",
  content: z.object({ text: z.string() }),
  /** @param {{content: {text: string}}} props */
  render: ({ content }) => <p className="note">{content.text}</p>,
};
const activityRenderers = [note];

function Page() {
  const { agent } = useAgent();
  const { threads } = useThreads({ agentId: "default" });
  useFrontendTool({ name: "locate", parameters: z.object({}), handler: async () => "Rome" });
  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map(({ id }) => (
          <button key={id} onClick={() => resolve({ approved: true }, id)}>
            Approve
          </button>
        ))}
      </>
    ),
  });
  useEffect(() => {
    const onRunStartedEvent = () => void (agent.pendingInterrupts = []);
    return agent.subscribe({ onRunStartedEvent }).unsubscribe;
  }, [agent]);
  return (
    <>
      <p id="state">{JSON.stringify(agent.state)}</p>
      <p id="threads">{threads.map(({ name }) => name).join()}</p>
      <CopilotChat threadId={location.hash.slice(1)} />
    </>
  );
}

createRoot(/** @type {HTMLElement} */ (document.getElementById("root"))).render(
  <CopilotKitProvider
    runtimeUrl="/copilotkit"
    renderActivityMessages={activityRenderers}
    enableInspector={false}
  >
    <Page />
  </CopilotKitProvider>,
);
