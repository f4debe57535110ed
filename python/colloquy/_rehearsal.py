"""Tests a real agent against a role. Conversations are tried shortest first, each from the start."""

import dataclasses
import json
import subprocess
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._checks import Result
from ._command import Error, File, Json, Settings, command
from ._conversation import Agent, Message, OutOfProtocol
from ._replay import Replay, replay
from ._take import Take

# A message to the agent, as JSON; or `None`, for its next timer to ring.
Choice = str | None
Script = tuple[Choice, ...]

MAX_SCRIPT = 200
# An agent that owes a message after so many timers in a row is taken never to send it.
MOST_WAITS = 50


@dataclass(frozen=True)
class Coverage:
    role: str
    conversations: int
    timeouts: int
    """The conversations in which a timer of the agent rang."""
    covered: list[str]
    """The protocol's messages to and from the role that came about, each with its line."""
    missed: list[str]
    is_exhaustive: bool
    """Whether every conversation was tried."""

    def __str__(self) -> str:
        total, extent = len(self.covered) + len(self.missed), "all" if self.is_exhaustive else "the first"
        summary = (
            f"{self.role}: {len(self.covered)} of {total} messages, in {extent} {self.conversations} conversations"
        )
        return "\n  never: ".join([f"{summary}, {self.timeouts} with timers", *self.missed])


class RehearsalFailure(AssertionError):
    def __init__(self, reason: str, conversation: list[str]) -> None:
        super().__init__("\n  ".join([f"{reason}, in this conversation:", *(conversation or ["(nothing)"])]))
        self.reason, self.conversation = reason, conversation


class Prompter:
    """The child process that knows what the other roles can do in each scene."""

    def __init__(self, child: "subprocess.Popen[str]") -> None:
        self.child = child
        self.answers: dict[str, Any] = {}
        self.playbill: Json = self.read()

    def read(self) -> Any:
        assert self.child.stdout and self.child.stderr
        if line := self.child.stdout.readline():
            return json.loads(line)
        raise Error(self.child.stderr.read().strip())

    def ask(self, **question: object) -> Any:
        line = json.dumps(question, allow_nan=False)
        if line not in self.answers:
            print(line, file=self.child.stdin, flush=True)
            self.answers[line] = self.read()
        return self.answers[line]

    def inputs(self, scene: int) -> dict[Choice, Json]:
        return {json.dumps([own["from"], own["act"], own["content"]]): own for own in self.ask(scene=scene)["inputs"]}


class Rehearsal:
    def __init__(self, prompter: Prompter, agent: Agent) -> None:
        self.prompter, self.agent = prompter, agent
        self.name: str = prompter.playbill["agent"]
        self.covered: set[str] = set()
        self.scene = 0
        self.breach: OutOfProtocol | None = None

    def judge(self, message: Message) -> Message:
        allowed = self.prompter.ask(scene=self.scene)["allowed"]
        receivers = [own["to"] for own in allowed if own["act"] == message.act]
        to = message.receiver or (receivers[0] if len(receivers) == 1 else "")
        cue = self.prompter.ask(scene=self.scene, act=message.act, to=to, content=message.content)
        if cue is None:
            unclear = "it is not clear who is to get it; say so with `to`"
            why = (
                "a field is missing or wrong"
                if to in receivers
                else unclear
                if receivers and not to
                else "its role does not allow it at this point"
            )
            self.breach = OutOfProtocol(dataclasses.replace(message, receiver=to), why, allowed)
            raise self.breach
        self.follow(cue)
        return dataclasses.replace(message, receiver=to)

    def follow(self, cue: Json) -> None:
        self.scene = cue["scene"]
        self.covered.update(cue["covers"])

    def choices(self, take: Take) -> list[Choice]:
        return [*self.prompter.inputs(self.scene), *([None] if take.loop.has_timer else [])]

    def play(self, script: Script) -> list[Choice] | None:
        """Gives the ways to go on, or `None` if the script cannot be played."""
        self.scene, self.breach = 0, None
        with Take(self.agent, self.name, self.prompter.playbill["cast"], self.judge) as take:
            for choice in script:
                if take.error or self.breach:
                    break
                if choice not in self.choices(take):
                    return None
                if choice is None:
                    self.scene = self.prompter.ask(scene=self.scene, timer=True)
                    take.wait()
                else:
                    cue = self.prompter.inputs(self.scene)[choice]
                    self.follow(cue)
                    take.deliver(Message(cue["from"], self.name, cue["act"], json.loads(choice)[2]))
            self.find_fault(take, is_patient=script[-MOST_WAITS:] != (None,) * MOST_WAITS)
            return self.choices(take)

    def find_fault(self, take: Take, is_patient: bool) -> None:
        if isinstance(take.error, Error):
            raise take.error
        if error := self.breach or take.error:
            reason = str(error) if self.breach else f"raises {error!r}"
            raise RehearsalFailure(f"{self.name} {reason}", list(take.lines)) from error
        scene = self.prompter.ask(scene=self.scene)
        if scene["fault"]:
            raise RehearsalFailure(f"the protocol goes wrong at {scene['fault']}", list(take.lines))
        if not scene["may_stop" if take.is_over else "may_rest"] and not (take.loop.has_timer and is_patient):
            outlook = self.prompter.ask(scene=self.prompter.ask(scene=self.scene, timer=True))
            owed = " or ".join(f"`{own['act']}` to {own['to']}" for own in outlook["allowed"])
            waits = f"is still silent after {MOST_WAITS} timers" if take.loop.has_timer else "waits for ever"
            state = "has returned too soon" if take.task.done() else waits
            raise RehearsalFailure(
                f"{self.name} {state}" + (f", and never sends {owed}" if owed else ""), list(take.lines)
            )

    def shrunk(self, script: Script, failure: RehearsalFailure) -> RehearsalFailure:
        """Leaves out stretches of the script for as long as it still fails."""
        for length in range(len(script), 0, -1):
            for start in range(len(script) - length + 1):
                shorter = script[:start] + script[start + length :]
                try:
                    self.play(shorter)
                except RehearsalFailure as sooner:
                    return self.shrunk(shorter, sooner)
        return failure

    def explore(self, limit: int) -> Coverage:
        """Past the limit, it goes on only with steps that are new, or while time passes."""
        queue: deque[tuple[Script, tuple[int, Choice]]] = deque([((), (-1, None))])
        taken: set[tuple[int, Choice]] = set()
        count, timeouts, is_exhaustive = 0, 0, bool(self.prompter.playbill["is_whole"])
        while queue:
            script, step = queue.popleft()
            if (
                len(script) > MAX_SCRIPT
                or count >= 10 * limit
                or count >= limit
                and step in taken
                and step[1] is not None
            ):
                is_exhaustive = False
                continue
            taken.add(step)
            try:
                choices = self.play(script)
            except RehearsalFailure as failure:
                shortest = self.shrunk(script, failure)
                raise shortest from shortest.__cause__
            count, timeouts = count + 1, timeouts + (None in script)
            is_exhaustive &= choices is not None
            queue.extend(((*script, choice), (self.scene, choice)) for choice in choices or [])
        statements = list(dict.fromkeys(self.prompter.playbill["statements"]))
        covered, missed = ([own for own in statements if (own in self.covered) == wanted] for wanted in (True, False))
        return Coverage(
            f"{self.prompter.playbill['protocol']}.{self.name}", count, timeouts, covered, missed, is_exhaustive
        )


class Stage:
    """Plays the other roles of a protocol for a real agent. In pytest, the fixture `stage` is one."""

    def __init__(self) -> None:
        self.coverages: list[Coverage] = []

    def rehearse(
        self, model: File, role: str, agent: Agent, *, settings: Settings | None = None, limit: int = 1000
    ) -> Coverage:
        """`role` is `Protocol.Role`. Raises `RehearsalFailure` with a shortest conversation that goes wrong."""
        with start(model, role, settings) as child:
            self.coverages.append(Rehearsal(Prompter(child), agent).explore(limit))
        return self.coverages[-1]

    def replay(
        self, model: File, role: str, agent: Agent, trace: Result | File, *, settings: Settings | None = None
    ) -> Replay:
        """Gives the agent what the role is sent in a counterexample of the protocol, and compares what it sends."""
        events: Iterable[Json] = (
            trace.trace
            if isinstance(trace, Result)
            else map(json.loads, filter(str.strip, Path(trace).read_text("utf-8-sig").split("\n")))
        )
        with start(model, role, settings) as child:
            playbill = Prompter(child).playbill
        return replay(list(events), playbill["agent"], playbill["cast"], agent)


def start(model: File, role: str, settings: Settings | None) -> "subprocess.Popen[str]":
    protocol, _, name = role.rpartition(".")
    arguments, pipe = command("bridge", model, settings=settings, protocol=protocol or None, role=name), subprocess.PIPE
    return subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8")
