"""The guard between the official clients and servers."""

import asyncio
import json
import sys

import colloquy
import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, Role, SendMessageRequest, TaskState
from conftest import COLLOQUY, EXAMPLES, SERVERS, served
from mcp import Client, MCPError, StdioServerParameters

PAYMENTS = EXAMPLES / "guard" / "payments.cq"


@pytest.fixture(params=["stdio", "http"])
def guarded_mcp(request, guard):
    if request.param == "stdio":
        yield lambda *flags: StdioServerParameters(
            command=COLLOQUY, args=["guard", *map(str, flags), "--", sys.executable, SERVERS, "mcp"]
        )
    else:
        with served("mcp") as url:
            yield lambda *flags: guard(*flags, "--upstream", url).url + "/mcp"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_passes_unbuffered_and_faults_are_stopped(guarded_mcp, mode, tmp_path):
    trace, seen = tmp_path / "trace.jsonl", []

    async def converse():
        async with Client(guarded_mcp(PAYMENTS, "--enforce", "--trace", trace), mode=mode) as client:

            async def call(name, on_progress=None, **arguments):
                return (await client.call_tool(name, arguments, 30, on_progress)).structured_content["result"]

            async def note(progress, *_):
                seen.append(progress)
                started.set()

            assert await call("add", a=2, b=3) == 5
            # The server finishes these only once the client has seen their progress.
            held = []
            for _ in range(2):
                started = asyncio.Event()
                held.append(asyncio.create_task(call("hold", note)))
                await asyncio.wait_for(started.wait(), 30)
            held[1].cancel()
            await call("release")
            assert await held[0] == "released"
            seen.clear()
            assert await call("count", note, steps=[2, 1, 2, 3]) == "counted"
            await call("approve", invoice="A7", password="hunter2")
            assert await call("pay", invoice="A7") == 1
            with pytest.raises(MCPError, match="each payment needs an approval"):
                await call("pay", invoice="A7")
            await call("approve", invoice="A7")
            assert await call("pay", invoice="A7") == 2

    asyncio.run(converse())
    assert seen == [2, 3]
    assert "hunter2" not in trace.read_text()
    assert [own.rule for own in colloquy.monitor(PAYMENTS, trace, open=True).findings] == [
        "progress_rises",
        "progress_rises",
        "approved",
    ]


def say(text, **more):
    return SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **more))


def test_a2a_passes_and_a_task_that_is_left_at_work_is_stopped(guard, a2a_url, tmp_path):
    own = guard("std::a2a", "--upstream", a2a_url, "--enforce", "--trace", tmp_path / "t")

    async def converse():
        blocking, streaming = [await create_client(own.url, ClientConfig(streaming=flag)) for flag in (False, True)]
        assert [event.message.parts[0].text async for event in streaming.send_message(say("hello"))] == ["hello back"]
        kinds = [event.WhichOneof("payload") async for event in streaming.send_message(say("report"))]
        assert kinds == ["task", "status_update", "artifact_update", "status_update"]
        [asked] = [event.task async for event in blocking.send_message(say("book"))]
        [done] = [
            event.task
            async for event in blocking.send_message(say("Brno", task_id=asked.id, context_id=asked.context_id))
        ]
        assert done.artifacts[0].parts[0].text == "done: Brno"
        # This stream ends only after a cancel, which needs its first event.
        events = streaming.send_message(say("dawdle"))
        task = (await anext(events)).task
        await blocking.cancel_task(CancelTaskRequest(id=task.id))
        assert [event async for event in events][-1].status_update.status.state == TaskState.TASK_STATE_CANCELED
        assert (await blocking.get_task(GetTaskRequest(id=task.id))).status.state == TaskState.TASK_STATE_CANCELED
        with pytest.raises(Exception, match="a blocking call returns only once"):
            await anext(blocking.send_message(say("walk away")))

    asyncio.run(asyncio.wait_for(converse(), 60))
    status, log = own.stop()
    assert status == 1 and "1 violation" in log, log
    assert [own.rule for own in colloquy.monitor("std::a2a", tmp_path / "t").violations] == ["send_waits"]


def test_version_0_3_passes(guard, a2a_url):
    own = guard("std::a2a", "--upstream", a2a_url, "--enforce")
    message = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "report"}]}
    answer = httpx.post(
        own.url,
        json={"jsonrpc": "2.0", "id": 1, "method": "message/stream", "params": {"message": message}},
        timeout=30,
    )
    events = [json.loads(line[5:])["result"] for line in answer.text.splitlines() if line.startswith("data:")]
    assert events[-1]["status"]["state"] == "completed"
    assert own.stop()[0] == 0
