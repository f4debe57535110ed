"""Checks the team, and then runs it with Python workers: `python examples/llm_team/run.py`."""

import asyncio
from pathlib import Path

import agents
import colloquy

MODEL = Path(__file__).with_name("team.cq")


def pay(amount: int) -> str:
    return f"receipt for {amount}"


async def run() -> colloquy.RunReport:
    system = colloquy.System(MODEL)
    system.bind(pay)
    system.plays("workers")(agents.worker)
    system.plays("reviewer")(agents.reviewer)
    system.plays("person")(agents.person)
    return await system.run()


if __name__ == "__main__":
    checked = colloquy.check(MODEL)
    for result in checked.results:
        print(f"{result.name}: {result.verdict}")
    if not checked.passed:
        raise SystemExit(1)
    report = asyncio.run(run())
    print(
        f"{report.outcome} after {report.messages} messages:",
        report.last["supervisor.accepted"],
        report.last["supervisor.paid"],
    )
