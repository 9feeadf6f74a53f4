"""Posts a run to the URL in the argument, and prints the data of each event that httpx-sse yields."""

import json
import sys

import httpx
from httpx_sse import connect_sse

body = {"threadId": "t", "runId": "r", "messages": []}
with (
    httpx.Client(trust_env=False) as client,
    connect_sse(client, "POST", sys.argv[1], json=body) as source,
):
    print(json.dumps([event.data for event in source.iter_sse()]))
