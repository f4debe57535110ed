"""Servers made with the official SDKs, some of whose work is faulty: `servers.py mcp`, or `mcp|a2a|old SOCKET`."""

import asyncio
import os
import socket
import sys


def mcp_server():
    from mcp.server.mcpserver import Context, MCPServer

    server, gate, payments = MCPServer("toolbox", log_level="CRITICAL"), asyncio.Event(), []

    @server.tool()
    async def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    async def count(steps: list[float], ctx: Context) -> str:
        for step in steps:
            await ctx.report_progress(step)
        return "counted"

    @server.tool()
    async def hold(ctx: Context) -> str:
        await ctx.report_progress(1)
        await gate.wait()
        return "released"

    @server.tool()
    async def release() -> str:
        gate.set()
        return "done"

    @server.tool()
    async def approve(invoice: str, password: str = "") -> str:
        return "approved"

    @server.tool()
    async def pay(invoice: str) -> int:
        payments.append(invoice)
        return len(payments)

    @server.tool()
    async def die() -> str:
        os._exit(3)

    return server


def a2a_app(url, is_old):
    from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse

    class Clerk(AgentExecutor):
        async def execute(self, context, queue):
            text = context.get_user_input()
            if text == "hello":
                return await queue.enqueue_event(new_text_message("hello back"))
            if not context.current_task:
                await queue.enqueue_event(new_task_from_user_message(context.message))
            task = TaskUpdater(queue, context.task_id, context.context_id)
            await task.start_work()
            if text == "book":
                await task.requires_input(task.new_agent_message([new_text_part("Where to?")]))
            elif text == "break":
                await task.failed(task.new_agent_message([new_text_part("no luck")]))
            elif text == "dawdle":
                await asyncio.Event().wait()
            elif text != "walk away":
                await task.add_artifact([new_text_part(f"done: {text}")])
                await task.complete()

        async def cancel(self, context, queue):
            await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    interfaces = [AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")]
    card = AgentCard(
        name="clerk", version="1", capabilities=AgentCapabilities(streaming=True), supported_interfaces=interfaces
    )
    handler = DefaultRequestHandler(Clerk(), InMemoryTaskStore(), card)
    app = Starlette(
        routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)]
    )

    async def only_old(scope, receive, send):
        unknown = JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Method not found"}})
        await (unknown if (b"a2a-version", b"1.0") in scope.get("headers", []) else app)(scope, receive, send)

    return only_old if is_old else app


if __name__ == "__main__":
    if len(sys.argv) == 2:
        mcp_server().run()
    else:
        import uvicorn

        listener = socket.socket(fileno=int(sys.argv[2]))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        served = mcp_server().streamable_http_app() if sys.argv[1] == "mcp" else a2a_app(address, sys.argv[1] == "old")
        uvicorn.Server(uvicorn.Config(served, log_level="critical")).run([listener])
