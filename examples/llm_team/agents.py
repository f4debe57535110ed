"""The team's Python agents. A script stands in for the language model, so that they need no key."""

import asyncio

from colloquy import Conversation


async def ask_model(topic: str, attempt: int) -> str:
    await asyncio.sleep(0.01)
    return f"Some words on {topic}." if attempt == 1 else f"Some words on {topic}, with sources."


async def worker(talk: Conversation) -> None:
    attempt = 0
    while (message := await talk.receive()).act == "task":
        attempt += 1
        await talk.send("draft", text=await ask_model(message["topic"], attempt))


async def reviewer(talk: Conversation) -> None:
    while (message := await talk.receive()).act == "review":
        await talk.send("verdict", is_good="sources" in message["text"])


async def person(talk: Conversation) -> None:
    if (message := await talk.receive()).act == "ask_approval":
        await talk.send("approve", amount=message["amount"])


async def caching_worker(talk: Conversation) -> None:
    """Has a planted bug: it saves itself a topic that it has done, and so leaves the second attempt unanswered."""
    done: set[str] = set()
    while (message := await talk.receive()).act == "task":
        if message["topic"] not in done:
            done.add(message["topic"])
            await talk.send("draft", text=await ask_model(message["topic"], 1))
