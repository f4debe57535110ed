"""Gives a real agent its part in a counterexample."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._command import Error, Json
from ._conversation import Agent, Message
from ._take import Take

# How many of its timers may ring while the trace waits for the agent.
MOST_WAITS = 100


@dataclass(frozen=True)
class Replay:
    conversation: list[str]
    difference: str | None
    """Where the agent has left the trace."""

    @property
    def is_reproduced(self) -> bool:
        return self.difference is None


def replay(trace: Sequence[Json], name: str, cast: Mapping[str, list[str]], agent: Agent) -> Replay:
    if all(name not in (event.get("from"), event.get("to")) for event in trace):
        raise Error(f"the trace has no message of `{name}`")
    expected = [event for event in trace if event.get("kind", "send") == "send" and event["from"] == name]
    arrival = "receive" if any(event.get("kind") == "receive" for event in trace) else "send"
    sent: list[Message] = []

    def note(message: Message) -> Message:
        likely = next((event["to"] for event in expected[len(sent) :] if event["act"] == message.act), "")
        sent.append(dataclasses.replace(message, receiver=message.receiver or likely))
        return sent[-1]

    with Take(agent, name, cast, note) as take:
        count = 0
        for event in trace:
            kind = event.get("kind", "send")
            if kind == arrival and event["to"] == name:
                take.deliver(Message(event["from"], name, event["act"], event.get("content", {})))
            elif kind == "timeout" and name in (event.get("agent"), event.get("from")) and take.loop.has_timer:
                take.wait()
            elif kind == "send" and event["from"] == name:
                for _ in range(MOST_WAITS):
                    if len(sent) <= count and take.loop.has_timer:
                        take.wait()
                if [(own.act, own.receiver) for own in sent[count : count + 1]] != [(event["act"], event["to"])]:
                    instead = (
                        f"sends {sent[count]}"
                        if len(sent) > count
                        else f"raises {take.error!r}"
                        if take.error
                        else "is silent"
                    )
                    return Replay(
                        take.lines, f"the trace has `{event['act']}` to {event['to']}, but the agent {instead}"
                    )
                count += 1
        return Replay(list(take.lines), None)
