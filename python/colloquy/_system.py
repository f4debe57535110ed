"""Runs a system in a child process, whose functions and `external` agents are here."""

import asyncio
import inspect
import itertools
import json
import logging
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ._command import Error, File, Json, Settings, command
from ._conversation import Agent, Conversation, Message, OutOfProtocol

Function = TypeVar("Function", bound=Callable[..., Any])
Player = TypeVar("Player", bound=Agent)
Cast = dict[str, list[str]]

LOG = logging.getLogger("colloquy")

MAX_LINE_BYTES = 1 << 30
# So many parts that have ended are known, so that a late message does not begin one anew.
MOST_ENDED = 100_000


@dataclass(frozen=True)
class RunReport:
    outcome: Literal["finished", "deadlock", "error", "stopped"]
    messages: int
    violations: int
    notes: list[str]
    out_of_memory: bool
    last: dict[str, str] = field(repr=False)
    """What each place holds at the end, as it would be written in a model."""


class System:
    """A system from a `.cq` file, as `colloquy run` runs it in real time."""

    def __init__(self, model: File, *, settings: Settings | None = None, system: str | None = None) -> None:
        self._model, self._settings, self._system = model, settings, system
        self._functions: dict[str, Callable[..., Any]] = {}
        self._players: dict[str, Agent] = {}
        self._openings: list[tuple[str, str, Cast, Agent]] = []

    def bind(self, function: Function, name: str | None = None) -> Function:
        """Has the `extern fn` of its name answered by the function. One that is not `async` runs in a thread."""
        self._functions[name or function.__name__] = function
        return function

    def plays(self, name: str) -> Callable[[Player], Player]:
        """A decorator for what an `external` agent, or each in a collection, does when a conversation reaches it."""

        def register(player: Player) -> Player:
            self._players[name] = player
            return player

        return register

    def starts(self, name: str, protocol: str, cast: Mapping[str, str | Iterable[str]]) -> Callable[[Player], Player]:
        """A decorator for what an `external` agent does in a conversation that it begins. The cast has every role."""
        players = {role: [own] if isinstance(own, str) else list(own) for role, own in cast.items()}

        def register(player: Player) -> Player:
            self._openings.append((name, protocol, players, player))
            return player

        return register

    async def run(self, *, until: float | None = None, seed: int | None = None, trace: File | None = None) -> RunReport:
        """Runs to the end, or for so many seconds. An exception in an agent ends the run, and is raised here."""
        openers = {name for name, *_ in self._openings if name.split("[")[0] not in self._players}
        names = [*self._players, *(openers - self._players.keys())]
        offer = json.dumps({"functions": list(self._functions), "agents": names})
        arguments = command(
            "run",
            self._model,
            settings=self._settings,
            system=self._system,
            until=until,
            seed=seed,
            trace=trace,
            bridge=offer,
            json=True,
        )
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            *arguments, stdin=pipe, stdout=pipe, stderr=pipe, limit=MAX_LINE_BYTES
        )
        return await Session(self, child).attend()


class Session:
    def __init__(self, system: System, child: asyncio.subprocess.Process) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.system, self.child = system, child
        self.input, self.output, self.diagnostics = child.stdin, child.stdout, child.stderr
        self.players: dict[str, Agent] = {}
        # By conversation and agent. A message outside any conversation has one to itself.
        self.parts: dict[str, dict[str, Conversation]] = {}
        self.ended: dict[tuple[str, str], None] = {}
        self.receipts: dict[int, asyncio.Future[Json]] = {}
        self.numbers = itertools.count()
        self.heard = 0
        self.tasks: set[asyncio.Task[None]] = set()
        self.report: asyncio.Future[RunReport] = asyncio.get_running_loop().create_future()

    def say(self, line: Json) -> None:
        if not self.input.is_closing():
            self.input.write(json.dumps(line, allow_nan=False, ensure_ascii=False).encode() + b"\n")

    def spawn(self, work: Awaitable[None]) -> None:
        async def watched() -> None:
            try:
                await work
            except Exception as error:
                if not self.report.done():
                    self.report.set_exception(error)

        task = asyncio.create_task(watched())
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def say_if_idle(self) -> None:
        talks = (talk for parts in self.parts.values() for talk in parts.values())
        if all(talk._is_waiting and talk._inbox.empty() for talk in talks):
            self.say({"idle": self.heard})

    async def post(self, message: Message, setting: Json) -> None:
        wire = {
            **setting,
            "from": message.sender,
            "to": message.receiver,
            "act": message.act,
            "content": message.content,
        }
        while True:
            number = next(self.numbers)
            self.say({"send": [number, wire]})
            receipt = await self.receipts.setdefault(number, asyncio.get_running_loop().create_future())
            if "error" in receipt:
                raise OutOfProtocol(message, receipt["error"], receipt["allowed"])
            if receipt["is_taken"]:
                # From now on, a conversation that is not known is over.
                setting.pop("protocol", None)
                return
            await asyncio.sleep(0.005)

    def begin(self, key: str, name: str, player: Agent, cast: Cast, setting: Json) -> Conversation:
        talk = Conversation(name, cast, lambda message: self.post(message, setting))
        talk._on_wait = self.say_if_idle

        async def play() -> None:
            await player(talk)
            del self.parts[key][name]
            self.ended[key, name] = None
            if len(self.ended) > MOST_ENDED:
                self.ended = dict(list(self.ended.items())[MOST_ENDED // 2 :])
            self.leave_if_empty(key)

        self.parts.setdefault(key, {})[name] = talk
        self.spawn(play())
        return talk

    def leave_if_empty(self, key: str) -> None:
        if not self.parts.get(key):
            self.parts.pop(key, None)
            self.say({"left": key})
        self.say_if_idle()

    def deliver(self, wire: Json) -> None:
        self.heard += 1
        key, name = wire["conversation"] or uuid.uuid4().hex, wire["to"]
        talk = self.parts.get(key, {}).get(name)
        if talk is None and name in self.players and (key, name) not in self.ended:
            talk = self.begin(
                key, name, self.players[name], wire.get("cast", {}), {"conversation": wire["conversation"]}
            )
        if talk is None:
            self.leave_if_empty(key)
        else:
            talk._inbox.put_nowait(Message(wire["from"], name, wire["act"], wire["content"]))

    async def answer(self, call: Json) -> None:
        function = self.system._functions[call["function"]]
        try:
            value = await asyncio.to_thread(function, *call["arguments"])
            self.say({"call": call["call"], "outcome": {"Ok": await value if inspect.isawaitable(value) else value}})
        except Exception as error:
            LOG.exception("`%s` has failed", call["function"])
            self.say({"call": call["call"], "outcome": {"Err": repr(error)}})

    def welcome(self, groups: list[list[str]]) -> None:
        for player, names in zip(self.system._players.values(), groups, strict=False):
            self.players.update(dict.fromkeys(names, player))
        for name, protocol, cast, player in self.system._openings:
            key = uuid.uuid4().hex
            self.begin(key, name, player, cast, {"conversation": key, "protocol": protocol, "cast": cast})
        self.say_if_idle()

    async def listen(self) -> None:
        diagnostics = asyncio.create_task(self.diagnostics.read())
        async for text in self.output:
            match json.loads(text):
                case {"message": wire}:
                    self.deliver(wire)
                case {"sent": number} as receipt if not (waiter := self.receipts.pop(number)).done():
                    waiter.set_result(receipt)
                case {"call": _} as call:
                    self.spawn(self.answer(call))
                case {"notice": notice}:
                    LOG.warning("%s", notice)
                case {"outcome": outcome} as own:
                    for warning in filter(None, [(await diagnostics).decode().strip()]):
                        LOG.warning("%s", warning)
                    self.report.set_result(
                        RunReport(
                            outcome,
                            own["messages"],
                            own["violations"],
                            own.get("notes", []),
                            own.get("out_of_memory", False),
                            own.get("last", {}),
                        )
                    )
                    return
                case {"agents": groups}:
                    self.welcome(groups)
        raise Error((await diagnostics).decode().strip() or "the run has ended without a report")

    async def attend(self) -> RunReport:
        self.spawn(self.listen())
        try:
            return await self.report
        finally:
            for task in self.tasks:
                task.cancel()
            await asyncio.gather(*self.tasks, return_exceptions=True)
            self.input.close()
            await self.output.read()
            await self.child.wait()
