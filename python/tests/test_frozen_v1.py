"""A program written against the first release. It is never edited: every release must pass."""

import asyncio

import colloquy
import pytest

SOURCE = """
const MOST = 2
protocol Ask {
  role Asker, Teller
  Asker -> Teller: ask(n: 1..MOST)
  Teller -> Asker: tell(n)
}
system Pair {
  teller = external Ask.Teller
  asker = external Ask.Asker(Teller: teller)
}
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "ask.cq").write_text(SOURCE)
    return tmp_path / "ask.cq"


async def teller(talk: colloquy.Conversation):
    message: colloquy.Message = await talk.receive(timeout=None)
    assert (message.act, bool(message.sender), bool(talk.agent), bool(talk.cast)) == ("ask", True, True, True)
    await talk.send("tell", n=message["n"])


def test_checking_and_monitoring(model):
    report = colloquy.check(model, settings={"MOST": 3}, protocol="Ask", channels="fifo,lossy", time_limit=600)
    assert not report.passed and report["no_deadlock"].verdict == "violated" and report.results[1].passed
    assert colloquy.check(model, system="Pair", property="conforms")
    log = [{"order": 1, "from": "a", "to": "b", "act": "ask", "content": {"n": 1}}]
    assert colloquy.monitor(model, log, protocol="Ask", map={"conversation": "order"}, open=True).passed
    assert [found.rule for found in colloquy.monitor(model, log).violations] == ["faithful"]
    with pytest.raises(colloquy.Error):
        colloquy.check(model, formulas=["AG ("])


def test_running(model):
    system = colloquy.System(model)
    system.plays("teller")(teller)
    assert asyncio.run(system.run(seed=1)).violations == 0


def test_rehearsing(model, stage: colloquy.Stage):
    coverage: colloquy.Coverage = stage.rehearse(model, "Ask.Teller", teller, limit=100)
    assert coverage.is_exhaustive and not coverage.missed

    async def rude(talk):
        await talk.send("ask", n=1)

    with pytest.raises(colloquy.RehearsalFailure):
        stage.rehearse(model, "Ask.Teller", rude)
