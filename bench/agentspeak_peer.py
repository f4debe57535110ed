"""Runs the ring or the tenders on python-agentspeak, and prints the messages and the CPU seconds of the run alone."""

import sys
import time
from pathlib import Path
from typing import Any

import agentspeak  # type: ignore[import-not-found]
import agentspeak.runtime  # type: ignore[import-not-found]
import agentspeak.stdlib  # type: ignore[import-not-found]

MODELS = Path(__file__).resolve().parent / "models"


def build(world: Any, source: str, count: int) -> Any:
    with (MODELS / source).open() as text:
        return world.build_agents(text, count, agentspeak.stdlib.actions)


def add(agent: Any, kind: Any, name: str, argument: object) -> None:
    agent.call(agentspeak.Trigger.addition, kind, agentspeak.Literal(name, (argument,)), agentspeak.runtime.Intention())


def main() -> None:
    model, size, repeats = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    world, belief, goal = agentspeak.runtime.Environment(), agentspeak.GoalType.belief, agentspeak.GoalType.achievement
    if model == "ring":
        nodes = build(world, "ring.asl", size)
        for node, following in zip(nodes, [*nodes[1:], nodes[0]], strict=True):
            add(node, belief, "next", agentspeak.Literal(following.name))
        add(nodes[0], goal, "token", repeats)
        messages = repeats
    else:
        [manager] = build(world, "manager.asl", 1)
        for skill, bidder in enumerate(build(world, "bidder.asl", size), start=1):
            add(bidder, belief, "skill", skill)
            add(manager, belief, "bidder", agentspeak.Literal(bidder.name))
        add(manager, belief, "bidders", size)
        add(manager, belief, "rounds", repeats)
        add(manager, goal, "tender", 0)
        messages = repeats * (3 * size + 1)
    started = time.process_time()
    world.run()
    seconds = time.process_time() - started
    if model != "ring" and not manager.beliefs["finished", 0]:
        sys.exit("the manager has not finished")
    print(messages, seconds)


if __name__ == "__main__":
    main()
