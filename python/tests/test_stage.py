"""Each kind of fault in an agent is found, in a shortest conversation."""

import asyncio

import colloquy
import pytest
from conftest import EXAMPLES

NET = EXAMPLES / "agents/contract_net.cq"


def manager(fault=None):
    async def play(talk):
        unheard, bids = set(talk.cast["Bidder"]), {}
        for bidder in sorted(unheard):
            await talk.send("cfp", to=bidder)
        try:
            async with asyncio.timeout(30):
                while unheard:
                    answer = await talk.receive()
                    unheard.remove(answer.sender)
                    if answer.act == "propose":
                        bids[answer.sender] = answer["bid"]
        except TimeoutError:
            if fault == "raises":
                raise
        winner = (max if fault == "dearest" else min)(bids, key=bids.get, default=None)
        for bidder in bids:
            await talk.send("accept" if bidder == winner else "reject", to=bidder)
        while True:
            if (late := await talk.receive()).act == "propose" and fault != "forgets late bids":
                await talk.send("reject", to=late.sender)

    return play


def test_a_sound_manager_meets_every_branch_and_timeout(stage):
    coverage = stage.rehearse(NET, "ContractNet.Manager", manager(), settings={"Bidder": 2})
    assert coverage.is_exhaustive and coverage.timeouts > 0 and not coverage.missed and len(coverage.covered) == 8


@pytest.mark.parametrize(
    ("fault", "reason", "inputs"),
    [
        ("raises", "raises TimeoutError", 1),
        ("dearest", "cannot send", 2),
        ("forgets late bids", "waits for ever, and never sends .*`reject`", 3),
    ],
)
def test_a_faulty_manager_is_caught(stage, fault, reason, inputs):
    with pytest.raises(colloquy.RehearsalFailure, match=reason) as failure:
        stage.rehearse(NET, "ContractNet.Manager", manager(fault), settings={"Bidder": 2})
    assert len([line for line in failure.value.conversation if not line.startswith("Manager")]) == inputs


def test_a_branch_that_the_agent_never_takes_is_reported(stage):
    async def bidder(talk):
        await talk.receive()
        await asyncio.to_thread(sum, range(100_000))
        await talk.send("refuse")

    coverage = stage.rehearse(NET, "ContractNet.Bidder", bidder)
    assert len(coverage.covered) == 2 and "never: contract_net.cq:16: propose" in str(coverage)


def test_a_missing_timeout_is_found_where_another_may_crash(stage, model):
    path = model(
        "protocol P { role A, B may crash; A -> B: ask\n"
        "within 1s at A { B -> A: tell } else { late _ {}; A -> B: bye } }"
    )

    async def patient(talk):
        await talk.send("ask")
        await talk.receive()

    with pytest.raises(colloquy.RehearsalFailure, match="waits for ever, and never sends `bye`"):
        stage.rehearse(path, "A", patient)


def test_a_fault_in_a_later_round_is_found_and_endless_talk_is_cut(stage, model):
    path = model("protocol P { role A, B; loop { A -> B: ping(n: 1..2); B -> A: pong(n) } }")

    def echo(rounds):
        async def play(talk):
            for _ in range(rounds):
                await talk.send("pong", n=(await talk.receive())["n"])

        return play

    assert not stage.rehearse(path, "B", echo(1000), limit=50).is_exhaustive
    with pytest.raises(colloquy.RehearsalFailure) as failure:
        stage.rehearse(path, "B", echo(3))
    assert len(failure.value.conversation) == 7


def test_a_counterexample_is_replayed_against_an_agent(stage, model):
    path = model("protocol P { role A, B; A -> B: ask; within 1s at A { B -> A: tell } else { A -> B: bye } }")
    result = colloquy.check(path)["no_orphans"]

    def asker(act):
        async def play(talk):
            await talk.send(act)
            try:
                await talk.receive(timeout=1)
            except TimeoutError:
                await talk.send("bye")

        return play

    replay = stage.replay(path, "A", asker("ask"), result)
    assert replay.is_reproduced and "1s pass" in replay.conversation
    assert "but the agent sends" in stage.replay(path, "A", asker("shout"), result).difference


@pytest.mark.parametrize("wrong", [{"text": 3}, {"text": None}, {"text": {}}, {"n": "1"}, {"n": 1.5}, {"sure": 1}])
def test_a_field_of_another_type_is_caught(stage, model, wrong):
    path = model("protocol P { role A, B; A -> B: tell(text: Str, n: Int, sure: Bool) }")
    right = {"text": "7", "n": 70, "sure": True}
    assert not stage.rehearse(path, "A", lambda talk: talk.send("tell", right)).missed
    with pytest.raises(colloquy.RehearsalFailure, match="a field is missing or wrong"):
        stage.rehearse(path, "A", lambda talk: talk.send("tell", right | wrong))


def test_none_is_an_empty_option(stage, model):
    path = model("protocol P { role A, B; A -> B: tell(n: Option<1..2>, m: Option<1..2>) when m != None }")
    assert not stage.rehearse(path, "A", lambda talk: talk.send("tell", n=None, m=1)).missed
    with pytest.raises(colloquy.RehearsalFailure):
        stage.rehearse(path, "A", lambda talk: talk.send("tell", n=1, m=None))


NOTE = "protocol P { role C, S; C -> S: ask(n: 1..2); S -> C: tell(m: 1..2); assert m == n at C; C -> S: thanks }"


def rehearse(stage, tmp_path, source, agent):
    (tmp_path / "m.cq").write_text(source)
    return stage.rehearse(tmp_path / "m.cq", "P.S", agent)


def server(fault):
    async def fail():
        raise ValueError("aside")

    async def play(talk):
        ask = await talk.receive()
        await talk.send("tell", m=1 if fault == "wrong value" else ask["n"])
        if fault == "leaves":
            return
        await talk.receive()
        if fault == "stray":
            asyncio.get_running_loop().create_task(fail())
        if fault == "cancelled":
            raise asyncio.CancelledError

    return play


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("wrong value", "the protocol goes wrong at"),
        ("leaves", "has returned too soon"),
        ("stray", "raises ValueError"),
        ("cancelled", "raises CancelledError"),
    ],
)
def test_a_quiet_fault_is_caught(stage, tmp_path, fault, reason):
    assert rehearse(stage, tmp_path, NOTE, server(None)).is_exhaustive
    with pytest.raises(colloquy.RehearsalFailure, match=reason):
        rehearse(stage, tmp_path, NOTE, server(fault))


@pytest.mark.parametrize(("channels", "is_exhaustive"), [("fifo", True), ("unordered", False)])
def test_a_message_may_come_before_its_turn(stage, tmp_path, channels, is_exhaustive):
    async def both(talk):
        await talk.receive()
        await talk.receive()
        await talk.send("done")

    source = f"protocol P {{ role A, B, S; channels {channels}; A -> S: one; B -> S: two; S -> A: done }}"
    assert rehearse(stage, tmp_path, source, both).is_exhaustive == is_exhaustive
