"""One conversation of a real agent, in virtual time."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Self

from ._clock import VirtualLoop
from ._conversation import Agent, Conversation, Message


class Take:
    """`judge` gets each message that the agent sends, and gives it back with its receiver, or raises."""

    def __init__(
        self, agent: Agent, name: str, cast: Mapping[str, list[str]], judge: Callable[[Message], Message]
    ) -> None:
        async def post(message: Message) -> None:
            self.lines.append(str(judge(message)))

        self.lines: list[str] = []
        self.error: BaseException | None = None
        self.loop, self.talk = VirtualLoop(), Conversation(name, cast, post)
        self.loop.set_exception_handler(self.note_stray)
        self.task = self.loop.create_task(self.play(agent))

    async def play(self, agent: Agent) -> None:
        try:
            await agent(self.talk)
        except (Exception, asyncio.CancelledError) as error:
            self.error = self.error or error

    def note_stray(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Of a callback, or of a task that nobody awaits."""
        self.error = self.error or context.get("exception")

    @property
    def is_over(self) -> bool:
        return not asyncio.all_tasks(self.loop)

    def __enter__(self) -> Self:
        self.loop.settle()
        return self

    def __exit__(self, *_: object) -> None:
        self.loop.finish()

    def deliver(self, message: Message) -> None:
        self.lines.append(str(message))
        self.loop.call_soon(self.talk._inbox.put_nowait, message)
        self.loop.settle()

    def wait(self) -> None:
        place = len(self.lines)
        self.lines.insert(place, f"{round(self.loop.wait(), 3):g}s pass")
