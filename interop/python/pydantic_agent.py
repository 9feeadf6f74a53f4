"""Pydantic AI's AG-UI server, on the model at the URL in the argument. It prints its URL first."""

import sys

from forecast import get_weather
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from serving import serve
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=sys.argv[1], api_key="key"))
agent = Agent(model, tools=[get_weather])


async def endpoint(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agent)


serve(Starlette(routes=[Route("/", endpoint, methods=["POST"])]))
