"""Takes one turn as an MCP host would, and prints what its model is shown. Arguments: a server's JSON, a message."""

import asyncio
import json
import os
import sys

import mcp


async def main(server, message):
    server["env"] |= {name: os.environ[name] for name in ("HOME", "PYTHONPATH")}
    async with mcp.Client(mcp.StdioServerParameters(**server)) as host:
        begun = (await host.call_tool("begin_turn", {"message": message})).structured_content
        ended = await host.call_tool("end_turn", {"turn": begun["turn"], "reply": "I hear you."})
    print(json.dumps(begun))
    return ended.is_error


sys.exit(asyncio.run(main(json.loads(sys.argv[1]), sys.argv[2])))
