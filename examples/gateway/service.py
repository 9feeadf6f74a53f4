"""Serves a LangGraph graph that has a checkpointer: `uvicorn.run(service(graph))`."""

import json
from collections.abc import AsyncIterator
from datetime import date
from typing import Any

from langchain_core.load import dumpd
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.types import Command, Interrupt
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Route


def to_json(value: object) -> object:
    """LangChain alone would write these two as `repr` text."""
    if isinstance(value, Interrupt):
        return {"id": value.id, "value": value.value}
    if isinstance(value, date):
        return value.isoformat()
    return dumpd(value)


def service(graph: Runnable[Any, Any]) -> Starlette:
    async def events(body: dict[str, Any]) -> AsyncIterator[str]:
        config: RunnableConfig = {"configurable": {"thread_id": body["threadId"]}}
        answers = {item["interruptId"]: item.get("payload", False) for item in body["resume"] or []}
        question = {"messages": [("user", body["message"])]}
        start: object = Command(resume=answers) if answers else question
        try:
            async for event in graph.astream_events(start, config, version="v2"):
                yield f"data: {json.dumps(event, default=to_json)}\n\n"
        except Exception as error:  # noqa: BLE001 (the gateway logs it)
            data = {"message": repr(error), "status": getattr(error, "status_code", None)}
            yield f"data: {json.dumps({'event': 'error', 'data': data})}\n\n"

    async def run(request: Request) -> StreamingResponse:
        return StreamingResponse(events(await request.json()), media_type="text/event-stream")

    return Starlette(routes=[Route("/", run, methods=["POST"])])
