"""Agno's AG-UI server, on the model at the URL in the argument. It prints its origin first."""

import sys

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.interfaces.agui import AGUI
from forecast import get_weather
from serving import serve

agent = Agent(
    model=OpenAIChat(id="mock", base_url=sys.argv[1], api_key="key"),
    tools=[get_weather],
    db=InMemoryDb(),
    add_history_to_context=True,
    telemetry=False,
)
serve(AgentOS(agents=[agent], interfaces=[AGUI(agent=agent)], telemetry=False).get_app())
