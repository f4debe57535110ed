"""Measures the guard between the official MCP client and server. Run it with the Python that `test.sh` sets up."""

import argparse
import asyncio
import contextlib
import json
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from mcp import Client, StdioServerParameters
from measure import COLLOQUY, ROOT, build, compile_helper, header, row

SERVER = [sys.executable, str(ROOT / "python" / "tests" / "servers.py"), "mcp"]
MODES = [[], ["--enforce"]]
STREAMS = 1000
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}

# It answers far faster than an SDK, so that a million calls take a few minutes.
PARROT = """
import json, sys
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {}}), flush=True)
"""


def guard(*flags: str) -> list[str]:
    return [str(COLLOQUY), "guard", "std::mcp", *flags]


def http_guard(upstream: str, flags: list[str]) -> list[str]:
    return guard("--listen=0", "--upstream", upstream, *flags)


def resident_megabytes(process: int) -> float:
    return int(Path(f"/proc/{process}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


@contextlib.contextmanager
def http_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=2 * STREAMS) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with subprocess.Popen([*SERVER, str(listener.fileno())], pass_fds=[listener.fileno()]) as child:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                child.kill()


@contextlib.contextmanager
def proxy(command: list[str]) -> Iterator[tuple[str, int]]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        assert child.stderr
        try:
            yield child.stderr.readline().split()[-1] + "/mcp", child.pid
        finally:
            child.kill()


async def latencies(servers: list[str | StdioServerParameters], calls: int) -> list[float]:
    """The median call to each. The clients take turns, in an order that changes with each round."""
    async with contextlib.AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(Client(server)) for server in servers]
        times: list[list[float]] = [[] for _ in clients]
        turns, chance = list(zip(clients, times, strict=True)), random.Random(0)
        for _ in range(calls):
            for client, own in chance.sample(turns, len(turns)):
                started = time.perf_counter()
                await client.call_tool("add", {"a": 1, "b": 2})
                own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in times]


def over_stdio(calls: int, relay: str) -> list[float]:
    commands = [SERVER, [relay, "--", *SERVER], *(guard(*flags, "--", *SERVER) for flags in MODES)]
    return asyncio.run(latencies([StdioServerParameters(command=own[0], args=own[1:]) for own in commands], calls))


def over_http(calls: int, relay: str) -> list[float]:
    with http_server() as url, contextlib.ExitStack() as stack:
        commands = [[relay, url.split("/")[2]], *(http_guard(url, flags) for flags in MODES)]
        return asyncio.run(latencies([url, *(stack.enter_context(proxy(own))[0] for own in commands)], calls))


def report(title: str, rounds: list[list[float]]) -> None:
    """One launch of the SDK's server can be some percent slower than the next, so each round has new processes."""
    added = zip(*([own / direct - 1 for own in others] for direct, *others in rounds), strict=True)
    cells = (f"{statistics.median(own):+.1%} ({min(own) * 100:.0f} to {max(own) * 100:.0f})" for own in added)
    row(title, f"{statistics.median(own[0] for own in rounds) * 1000:.2f}", *cells)


async def post(url: str, tool: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    host = url.split("/")[2]
    reader, writer = await asyncio.open_connection(*host.split(":"))
    params = {"name": tool, "arguments": {}, "_meta": {**META, "progressToken": 1}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {
        "Host": host,
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Content-Length": len(body),
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": tool,
    }
    lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    writer.write("\r\n".join(lines).encode())
    return reader, writer


async def streams(url: str, process: int) -> None:
    """Each stream has its first event before any gets its result."""
    held = [await post(url, "hold") for _ in range(STREAMS)]
    await asyncio.gather(*(reader.readuntil(b"notifications/progress") for reader, _ in held))
    memory, (_, releasing) = resident_megabytes(process), await post(url, "release")
    ends = await asyncio.gather(*(reader.readuntil(b"released") for reader, _ in held))
    releasing.close()
    print(f"\n{len(ends):,} streams were open at once and ended well, in {memory:.0f} MB.")


def memory(calls: int) -> None:
    """In a session, which remembers ids. Every hundredth call is cancelled."""
    header("Calls", "MB")
    command, pipe = guard("--enforce", "--", sys.executable, "-c", PARROT), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as child:
        assert child.stdin and child.stdout

        def send(method: str, **parts: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", "method": method, **parts}), file=child.stdin)

        for batch in range(calls // 100 + 1):
            ids = range(100 * batch, 100 * batch + 100) if batch else [0]
            for number in ids:
                send("tools/call" if batch else "initialize", id=number, params={"_meta": {"progressToken": number}})
            send("notifications/cancelled" if batch else "ping", params={"requestId": ids[-1]})
            child.stdin.flush()
            assert all("result" in child.stdout.readline() for _ in ids)
            if not batch:
                send("notifications/initialized")
            elif batch * 1000 in (calls, 5 * calls, 10 * calls):
                row(f"{100 * batch:,}", f"{resident_megabytes(child.pid):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    build()
    relay = str(compile_helper("relay"))
    header("Median call", "Direct ms", "Bare relay", "Watching", "Enforcing")
    for title, over in [("stdio", over_stdio), ("HTTP", over_http)]:
        report(title, [over(arguments.calls, relay) for _ in range(arguments.rounds)])
    with http_server() as url, proxy(http_guard(url, MODES[1])) as enforcing:
        asyncio.run(asyncio.wait_for(streams(*enforcing), 120))
    memory(1000 * arguments.calls)


if __name__ == "__main__":
    main()
