"""Joins `httpx-sse` to `agui test-parser`."""

import json
import sys

import httpx
from httpx_sse import connect_sse

url: str = json.load(sys.stdin)["url"]
with httpx.Client(trust_env=False) as http, connect_sse(http, "GET", url) as source:
    for frame in source.iter_sse():
        print(json.dumps({"event": frame.event, "data": frame.data, "id": frame.id}))
