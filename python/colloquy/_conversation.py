"""What an agent sees of a conversation, in a run and in a rehearsal alike."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._command import Json


@dataclass(frozen=True)
class Message:
    sender: str
    receiver: str
    act: str
    content: Mapping[str, Any]

    def __getitem__(self, field: str) -> Any:
        return self.content[field]

    def __str__(self) -> str:
        fields = ", ".join(f"{name} = {value!r}" for name, value in self.content.items())
        return f"{self.sender} -> {self.receiver or '?'}: {self.act}" + (f"({fields})" if fields else "")


class OutOfProtocol(Exception):
    """A message was not sent, and the conversation is as it was."""

    def __init__(self, message: Message, why: str, allowed: Sequence[Json] | None) -> None:
        self.allowed: list[tuple[str, str]] = sorted((own["act"], own["to"]) for own in allowed or [])
        """Each act that may be sent, with its receiver."""
        instead = " or ".join(f"`{act}` to {to}" for act, to in self.allowed) or "nothing"
        super().__init__(f"cannot send {message}: {why}" + ("" if allowed is None else f"; allowed now: {instead}"))


class Conversation:
    """One agent's part in one conversation."""

    def __init__(self, agent: str, cast: Mapping[str, list[str]], post: Callable[[Message], Awaitable[None]]) -> None:
        self.agent = agent
        """Its own name."""
        self.cast = cast
        """The agents in each role."""
        self._post = post
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._is_waiting = False
        self._on_wait: Callable[[], None] = lambda: None

    async def send(self, act: str, content: Mapping[str, Any] | None = None, /, *, to: str = "", **fields: Any) -> None:
        """`to` is needed only if several agents may be sent this act. Raises `OutOfProtocol`."""
        await self._post(Message(self.agent, to, act, {**(content or {}), **fields}))

    async def receive(self, timeout: float | None = None) -> Message:
        """The next message. Raises `TimeoutError` if none comes within so many seconds."""
        self._is_waiting = timeout is None
        self._on_wait()
        try:
            async with asyncio.timeout(timeout):
                return await self._inbox.get()
        finally:
            self._is_waiting = False


Agent = Callable[[Conversation], Awaitable[None]]
"""It is called once for each conversation."""
