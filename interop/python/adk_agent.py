"""Google ADK's AG-UI server, on the model at the URL in the argument. It prints its URL first."""

import sys

from ag_ui_adk import ADKAgent, AGUIToolset, add_adk_fastapi_endpoint
from fastapi import FastAPI
from forecast import get_weather
from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.tools.function_tool import FunctionTool
from serving import serve


def send_mail(to: str) -> str:
    """Pretends to send an email."""
    return f"sent to {to}"


agent = LlmAgent(
    name="forecaster",
    model=Gemini(model="gemini-mock", base_url=sys.argv[1], client_kwargs={"api_key": "key"}),
    tools=[get_weather, FunctionTool(send_mail, require_confirmation=True), AGUIToolset()],
)
app = FastAPI()
add_adk_fastapi_endpoint(app, ADKAgent(agent, app_name="forecaster", user_id="user"), path="/")
serve(app)
