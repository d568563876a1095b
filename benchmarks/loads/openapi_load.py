"""Times one library as it loads a spec and exports its tools: `openapi_load.py LIBRARY FILE`.

It prints JSON. Both libraries get the parsed spec, and neither can send a request.
"""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import Any

BASE_URL = "http://127.0.0.1:9"  # never called

Json = dict[str, Any]


def with_toolcrib(spec: Json) -> list[Json]:
    from toolcrib import Executor
    from toolcrib_openapi import from_openapi

    tools = from_openapi(spec, base_url=BASE_URL, operations=["*"])
    return Executor(tools).schemas("mcp")


def with_fastmcp(spec: Json) -> list[Json]:
    import httpx2
    from fastmcp import FastMCP

    transport = httpx2.MockTransport(lambda request: httpx2.Response(500))
    server = FastMCP.from_openapi(spec, httpx2.AsyncClient(base_url=BASE_URL, transport=transport))
    tools = [tool.to_mcp_tool() for tool in asyncio.run(server.list_tools())]
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]


def main(library: str, file: str) -> None:
    export = {"toolcrib": with_toolcrib, "fastmcp": with_fastmcp}[library]
    seconds = []
    for _ in ("with the imports", "without them"):
        spec = json.loads(Path(file).read_bytes())
        started = time.perf_counter()
        tools = export(spec)
        seconds.append(time.perf_counter() - started)
    sizes = [len(json.dumps(tool)) for tool in tools]
    print(json.dumps({"cold": seconds[0], "warm": seconds[1], "sizes": sizes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
