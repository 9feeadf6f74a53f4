"""A Pydantic AI agent with a scripted model, served over AG-UI. It prints its URL first."""

from collections.abc import AsyncIterator

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import ModelMessage, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from serving import serve
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


async def script(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
    """Calls the tool that the user names, then reports its result."""
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        for piece in ["The tool said: ", str(last.content), " 北京 🚀"]:
            yield piece
    elif isinstance(last, UserPromptPart) and last.content != "fail":
        yield {0: DeltaToolCall(name=str(last.content), tool_call_id=f"call-{len(messages)}")}
        for piece in ['{"city":', '"北京"}']:
            yield {0: DeltaToolCall(json_args=piece)}
    else:
        yield "Half"
        raise RuntimeError("the model failed")


agent = Agent(FunctionModel(stream_function=script), output_type=[str, DeferredToolRequests])


@agent.tool_plain
def weather(city: str) -> str:
    return f"clear in {city}"


@agent.tool_plain(requires_approval=True)
def book(city: str) -> str:
    return f"booked {city}"


async def endpoint(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agent)


serve(Starlette(routes=[Route("/", endpoint, methods=["POST"])]))
