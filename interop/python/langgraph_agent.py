"""LangGraph's AG-UI server, on the model at the URL in the argument. It prints its URL first."""

import sys
from typing import Any

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from forecast import get_weather
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import SecretStr
from serving import serve

model = ChatOpenAI(
    model="mock", base_url=sys.argv[1], api_key=SecretStr("key"), use_responses_api=True
)


class State(MessagesState):
    """The integration puts the request's tools in `tools`."""

    tools: list[Any]


async def answer(state: State) -> dict[str, Any]:
    bound = model.bind_tools([get_weather, *state.get("tools", [])])
    return {"messages": [await bound.ainvoke(state["messages"])]}


def next_node(state: State) -> str:
    """A call of a front end's tool ends the run."""
    last = state["messages"][-1]
    calls = last.tool_calls if isinstance(last, AIMessage) else []
    return "run_tools" if any(call["name"] == "get_weather" for call in calls) else END


graph = StateGraph(State)
graph.add_node("answer", answer).add_node("run_tools", ToolNode([get_weather]))
graph.add_edge(START, "answer").add_edge("run_tools", "answer")
graph.add_conditional_edges("answer", next_node)
app = FastAPI()
agent = LangGraphAgent(name="forecaster", graph=graph.compile(checkpointer=InMemorySaver()))
add_langgraph_fastapi_endpoint(app, agent, "/")
serve(app)
