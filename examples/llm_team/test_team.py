import asyncio

import agents
import colloquy
import pytest
from run import MODEL, run


def test_the_team_holds():
    assert colloquy.check(MODEL).passed


def test_the_team_runs_with_python_workers():
    report = asyncio.run(run())
    assert (report.outcome, report.violations) == ("finished", 0)
    assert "with sources" in report.last["supervisor.accepted"]
    assert "receipt for 100" in report.last["supervisor.paid"]


@pytest.mark.parametrize(("role", "agent"), [("Worker", agents.worker), ("Reviewer", agents.reviewer)])
def test_an_agent_plays_its_role(stage, role, agent):
    coverage = stage.rehearse(MODEL, f"Team.{role}", agent)
    assert coverage.is_exhaustive and not coverage.missed


def test_the_planted_bug_is_found(stage):
    with pytest.raises(colloquy.RehearsalFailure, match="never sends `draft`") as failure:
        stage.rehearse(MODEL, "Team.Worker", agents.caching_worker)
    assert [line.split(": ")[1].split("(")[0] for line in failure.value.conversation if ": " in line] == [
        "task",
        "draft",
        "task",
    ]
