import asyncio
import re
import subprocess
import sys

import colloquy
import pytest
from conftest import EXAMPLES

HAGGLE = """protocol Haggle { role Buyer, Seller
  Buyer -> Seller: ask(item: Str)
  Seller -> Buyer: offer(price: 1..3)
  choice { Buyer -> Seller: accept(price) } or { Buyer -> Seller: reject } }
extern fn price_of(item: Str) -> 1..3
agent Shop plays Haggle.Seller {
  belief sold: Int
  plan sell on talk: Haggle.ask(item) {
    talk.send offer(price_of(item))
    receive talk { accept(price) => add sold(price); reject => {} }
  }
}
system Market { buyer = external Haggle.Buyer; shop = Shop; stall = external Haggle.Seller }
"""


def test_check_gives_verdicts_and_traces():
    assert colloquy.check(EXAMPLES / "agents/contract_net.cq", settings={"N": 2})
    report = colloquy.check(EXAMPLES / "semantics/liar.cq")
    assert not report and report["sincere"].verdict == "violated" and report["sincere"].trace


def test_monitor_takes_a_file_or_events():
    [found] = colloquy.monitor(EXAMPLES / "guard/payments.cq", EXAMPLES / "guard/paid_twice.jsonl").violations
    assert (found.rule, found.line, found.blame) == ("approved", 8, "client")
    ping = {"from": "client", "to": "server", "message": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}
    assert not colloquy.monitor("std::mcp", [ping]) and colloquy.monitor("std::mcp", [ping], open=True).pending == 1


def test_bad_input_is_an_error(model):
    with pytest.raises(colloquy.Error, match="m.cq:1"):
        colloquy.check(model("protocol {"))
    system = colloquy.System(model(HAGGLE))
    system.plays("shop")(asyncio.sleep)
    with pytest.raises(colloquy.Error, match="not `external`"):
        asyncio.run(system.run())


@pytest.mark.parametrize("seller", ["shop", "stall"])
def test_a_send_out_of_protocol_says_what_was_allowed(model, seller):
    system, heard = colloquy.System(model(HAGGLE)), []

    @system.bind
    async def price_of(item):
        return len(item)

    @system.plays("stall")
    async def stall(talk):
        await talk.send("offer", price=len((await talk.receive())["item"]))
        heard.append((await talk.receive()).act)

    @system.starts("buyer", "Haggle", {"Buyer": "buyer", "Seller": seller})
    async def buyer(talk):
        with pytest.raises(colloquy.OutOfProtocol, match=f"allowed now: `ask` to {seller}"):
            await talk.send("reject")
        await talk.send("ask", item="ox")
        assert (await talk.receive())["price"] == 2
        for act, content in [
            ("ask", {"item": "ox"}),
            ("accept", {"price": 1}),
            ("accept", {"price": "two"}),
            ("dance", {}),
        ]:
            with pytest.raises(colloquy.OutOfProtocol) as refusal:
                await talk.send(act, content, to=seller)
            assert refusal.value.allowed == [("accept", seller), ("reject", seller)]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(talk.receive(), 0.2)
        await talk.send("accept", price=2)

    report = asyncio.run(system.run(until=30))
    assert (report.outcome, report.violations) == ("finished", 0)
    assert report.last["shop.sold"] == "[2]" if seller == "shop" else heard == ["accept"]


def test_failures_in_python_end_the_run(model):
    system = colloquy.System(model(HAGGLE))
    system.bind(lambda item: 1 // 0, "price_of")

    @system.starts("buyer", "Haggle", {"Buyer": "buyer", "Seller": "shop"})
    async def buyer(talk):
        await talk.send("ask", item="ox")

    assert "ZeroDivisionError" in asyncio.run(system.run(until=30)).notes[0]

    @system.starts("buyer", "Haggle", {"Buyer": "buyer", "Seller": "shop"})
    async def careless(talk):
        await talk.send("reject")

    with pytest.raises(colloquy.OutOfProtocol):
        asyncio.run(system.run(until=30))


def test_the_manual_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / "docs/python.md").read_text(), re.DOTALL)
    (tmp_path / "test_manual.py").write_text("\n".join(blocks))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", tmp_path], cwd=EXAMPLES.parent, capture_output=True, text=True
    )
    assert done.returncode == 0 and "protocol coverage" in done.stdout, done.stdout


def test_a_run_says_when_it_has_filled_the_memory(tmp_path):
    model = tmp_path / "heap.cq"
    model.write_text(
        "system S { var n: Int = 0; place heap: List<Int>\n"
        "transition { n = n + 1; put heap([i + n for i in 0..9999]) } }"
    )
    script = (
        "import asyncio, resource, sys, colloquy\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))\n"
        "print(asyncio.run(colloquy.System(sys.argv[1]).run()).out_of_memory)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, model], text=True) == "True\n"
