"""Prints `docs/compatibility.md`. The argument is the folder with the programs that Cargo built."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HERE = Path(__file__).parent
BUILT = Path(sys.argv[1])
INTRODUCTION = """# Compatibility

What [`agui check --scenarios`](conformance.md#whole-conversations) finds in five AG-UI servers. Each has one
tool, its framework's default settings where it can, and `agui mock --model` as its model. Their source is
in `interop/python/`, and `python interop/python/compatibility.py target/debug` prints this page.

A scenario has *warned* if it found only warnings, and is *skipped* if the server lacks what it tests.
"""


@dataclass
class Server:
    name: str
    packages: list[str]
    wire: str
    command: list[str]
    path: str = ""


def python(script: str) -> list[str]:
    return [sys.executable, str(HERE / script)]


SERVERS = [
    Server("agui", [], "Chat Completions", [str(BUILT / "forecaster")]),
    Server("Pydantic AI", ["pydantic-ai-slim"], "Chat Completions", python("pydantic_agent.py")),
    Server(
        "LangGraph", ["langgraph", "ag-ui-langgraph"], "Responses", python("langgraph_agent.py")
    ),
    Server("Google ADK", ["google-adk", "ag-ui-adk"], "Gemini", python("adk_agent.py")),
    Server("Agno", ["agno"], "Chat Completions", python("agno_agent.py"), "agui"),
]


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    """Gives the URL that the program prints first."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), f"{command} did not start"
            yield url
        finally:
            process.kill()


def check(server: Server, model: str) -> Json:
    with serving([*server.command, model]) as url:
        command = [
            str(BUILT / "agui"),
            "check",
            url + server.path,
            "--scenarios",
            "--format",
            "json",
        ]
        report: Json = json.loads(
            subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
        )
        return report


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def facts(report: Json) -> Iterator[str]:
    """One row for each rule that is broken, with its first finding."""
    places: dict[str, list[str]] = {}
    first: dict[str, Json] = {}
    for part in [{"name": "first request", **report}, *report["scenarios"]]:
        for finding in part["findings"]:
            # How fast things arrive depends on the machine.
            if not finding["rule"].startswith("delivery."):
                first.setdefault(finding["rule"], finding)
                places.setdefault(finding["rule"], []).append(part["name"])
    for rule, finding in first.items():
        fact = re.sub(r"(\w+[_-]+)?[0-9a-f][0-9a-f-]{31,}", "…", finding["message"])
        yield row(f"`{rule}`", finding["level"], ", ".join(dict.fromkeys(places[rule])), fact)


def page(reports: list[Json]) -> Iterator[str]:
    yield INTRODUCTION
    yield row("Scenario", *(server.name for server in SERVERS))
    yield "|---" * (1 + len(SERVERS)) + "|"
    for results in zip(*(report["scenarios"] for report in reports), strict=True):
        yield row(results[0]["name"], *(result["status"] for result in results))
    own = subprocess.check_output([BUILT / "agui", "--version"], text=True).strip()
    for server, report in zip(SERVERS, reports, strict=True):
        versions = " and ".join(f"{name} {version(name)}" for name in server.packages) or own
        yield f"\n## {server.name}\n\n{versions}, with the model's {server.wire} wire.\n"
        rows = list(facts(report))
        if rows:
            yield from [row("Rule", "Level", "Found in", "Finding"), "|---|---|---|---|", *rows]
        else:
            yield "It breaks no rule."
        for scenario in report["scenarios"]:
            if scenario["status"] == "skipped":
                yield f"\n`{scenario['name']}` is skipped: {scenario['skipped']}."


with (
    serving([str(BUILT / "agui"), "mock", "--model", "--port", "0"]) as mock,
    ThreadPoolExecutor(2) as pool,
):
    print("\n".join(page(list(pool.map(lambda server: check(server, mock), SERVERS)))))
