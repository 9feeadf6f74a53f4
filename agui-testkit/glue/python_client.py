"""Joins a Python client to `agui test-client`. Put your own client in the place of `run`.

The one here checks each event with the types of `ag-ui-protocol`, and builds only text messages.
"""

import json
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

import httpx
from ag_ui.core import Event
from httpx_sse import connect_sse
from pydantic import TypeAdapter

Json = dict[str, Any]


@dataclass
class Report:
    """What the kit reads."""

    messages: list[Json]
    state: Any
    outcome: str = "truncated"
    error: str | None = None
    runError: str | None = None
    warnings: list[str] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)


def run(url: str, run_input: Json, report: Report) -> None:
    adapter: TypeAdapter[Event] = TypeAdapter(Event)
    open_messages: dict[str, Json] = {}
    with (
        httpx.Client(trust_env=False) as http,
        connect_sse(http, "POST", url, json=run_input) as source,
    ):
        for frame in source.iter_sse():
            if not frame.data:
                continue
            adapter.validate_json(frame.data)
            event: Json = frame.json()
            match event["type"]:
                case "RUN_STARTED":
                    report.outcome = "truncated"
                case "TEXT_MESSAGE_START":
                    role = event.get("role", "assistant")
                    report.messages.append({"id": event["messageId"], "role": role, "content": ""})
                    open_messages[event["messageId"]] = report.messages[-1]
                case "TEXT_MESSAGE_CONTENT":
                    open_messages[event["messageId"]]["content"] += event["delta"]
                case "TEXT_MESSAGE_END":
                    del open_messages[event["messageId"]]
                case "RUN_FINISHED" | "RUN_ERROR":
                    report.outcome, report.runError = "completed", event.get("message")
            report.events.append(event)


task: Json = json.load(sys.stdin)
report = Report(list(task["input"]["messages"]), task["input"].get("state", {}))
try:
    run(task["url"], task["input"], report)
except (ValueError, KeyError) as error:
    report.outcome, report.error = "failed", repr(error)
print(json.dumps(asdict(report)))
