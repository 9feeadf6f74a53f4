"""A LangGraph app with a scripted model, behind the gateway example's service."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from service import service
from serving import serve


def script(last: BaseMessage) -> Iterator[AIMessageChunk]:
    if last.content == "fail":
        raise TimeoutError("secret")
    if last.type == "tool":
        yield from (AIMessageChunk(content=text) for text in ["Done", " 🚀"])
        return
    yield from (AIMessageChunk(content=text) for text in ["One", " moment."])
    for piece in [
        tool_call_chunk(index=0, id="call", name="book", args='{"city": '),
        tool_call_chunk(index=0, args='"北京"}'),
    ]:
        yield AIMessageChunk(content="", tool_call_chunks=[piece])


class Scripted(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _stream(
        self, messages: list[BaseMessage], *_: object, **__: object
    ) -> Iterator[ChatGenerationChunk]:
        return (ChatGenerationChunk(message=chunk) for chunk in script(messages[-1]))

    def _generate(self, messages: list[BaseMessage], *_: object, **__: object) -> ChatResult:
        return generate_from_stream(self._stream(messages))


@tool
def book(city: str) -> str:
    """Books a trip."""
    return str(interrupt({"message": f"Book {city}?", "on": date(2030, 1, 2)}))


async def agent(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await Scripted().ainvoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("agent", agent).add_node("tools", ToolNode([book]))
graph.add_edge(START, "agent").add_edge("tools", "agent")
graph.add_conditional_edges("agent", tools_condition)
serve(service(graph.compile(checkpointer=InMemorySaver())))
