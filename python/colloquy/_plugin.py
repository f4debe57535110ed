"""The pytest fixture `stage`, and its coverage at the end of the session."""

from collections.abc import Iterator

import pytest

from ._rehearsal import Stage

LINES = pytest.StashKey[list[str]]()


@pytest.fixture
def stage(request: pytest.FixtureRequest) -> Iterator[Stage]:
    """Tests agents against the roles of Colloquy protocols."""
    own = Stage()
    yield own
    request.config.stash.setdefault(LINES, []).extend(map(str, own.coverages))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if lines := config.stash.get(LINES, []):
        terminalreporter.section("protocol coverage")
        for line in lines:
            terminalreporter.line(line)
