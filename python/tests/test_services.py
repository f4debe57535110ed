"""Checked supervisors that drive workers made with the official SDKs."""

import asyncio
import json
import sys

import colloquy
import pytest
from conftest import SERVERS, served

BOOKING = """use std::a2a
agent Boss(clerk: Agent) plays Task.Client {
  belief heard: Str
  goal job("hello"); goal job("book"); goal job("break"); goal job("dawdle")
  plan work for job(text) {
    let talk = start Task(Agent: clerk)
    talk.send message(text)
    if text == "dawdle" { talk.send cancel; return }
    loop {
      receive talk {
        input_required(question) => { add heard(question); talk.send message("Brno") }
        completed(answer) => { add heard(answer); break }
        failed(why) => { add heard(why); break }
      }
    }
  }
}
system S { clerk = external Task.Agent via a2a(URL); boss = Boss(clerk) }
"""

SUMS = """protocol Sums { role Boss, Tool
  choice { Boss -> Tool: `add`(a: Int, b: Int) } or { Boss -> Tool: missing }
  or { Boss -> Tool: hold; Boss -> Tool: cancel; end }
  choice { Tool -> Boss: sum(total: Int) } or { Tool -> Boss: error(why: Str) }
}
agent Boss(tool: Agent) plays Sums.Boss {
  belief heard: Term
  goal job(1); goal job(2); goal job(3)
  plan work for job(n) {
    let talk = start Sums(Tool: tool)
    if n == 3 { talk.send hold; talk.send cancel; return }
    if n == 1 { talk.send `add`(20, 22) } else { talk.send missing }
    receive talk { sum(total) => add heard(total); error(why) => add heard(why) }
  }
}
system S { tool = external Sums.Tool via mcp(ROUTE); boss = Boss(tool) }
"""


def heard(path):
    report = asyncio.run(colloquy.System(path).run(until=60))
    assert (report.outcome, report.violations) == ("finished", 0), report
    return report.last["boss.heard"]


@pytest.mark.parametrize("kind", ["a2a", "old"])
def test_an_a2a_agent_answers_asks_fails_and_is_cancelled(model, guard, kind, tmp_path):
    with served(kind) as url:
        own = guard("std::a2a", "--upstream", url, "--trace", tmp_path / "t")
        assert (
            heard(model(BOOKING.replace("URL", json.dumps(own.url))))
            == '["Where to?", "done: Brno", "hello back", "no luck"]'
        )
        assert own.stop()[0] == 0
    assert "cancel" in (tmp_path / "t").read_text().lower()


@pytest.mark.parametrize("over", ["stdio", "http"])
def test_an_mcp_tool_answers_fails_and_is_cancelled(model, mcp_url, over):
    route = [mcp_url] if over == "http" else [sys.executable, SERVERS, "mcp"]
    path = model(SUMS.replace("ROUTE", json.dumps(route)[1:-1]))
    assert heard(path) == '[42, "Unknown tool: missing"]'


def test_a_server_that_knows_only_the_handshake_is_called_too(model):
    server = """
import json, sys
for message in map(json.loads, sys.stdin):
    results = {"initialize": {"protocolVersion": "2025-06-18"}, "tools/call": {"content": [{"text": "7"}]}}
    known = results.get(message["method"])
    if "id" in message and "_meta" not in message["params"] or not known and "id" in message:
        answer = {"result": known} if known else {"error": {"code": -32601}}
        print(json.dumps({"id": message["id"], **answer}), flush=True)
"""
    assert heard(model(SUMS.replace("ROUTE", json.dumps([sys.executable, "-c", server])[1:-1]))) == "[7]"


def test_a_server_that_dies_is_an_error_for_its_caller(model, caplog):
    assert "its process has ended" in heard(model(SUMS.replace("ROUTE", json.dumps([sys.executable, "-c", ""])[1:-1])))
    assert "to tool has failed" in caplog.text
