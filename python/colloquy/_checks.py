"""`check` and `monitor`, with their JSON as classes."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ._command import File, Json, Settings, command, objects_from


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Literal["holds", "violated", "unknown"]
    protocol: str | None
    expected_to_fail: bool
    assumes: list[str]
    notes: list[str]
    trace: list[Json] = field(repr=False)
    """The events of a counterexample or a witness."""

    @property
    def passed(self) -> bool:
        return self.verdict == ("violated" if self.expected_to_fail else "holds")


@dataclass(frozen=True)
class CheckReport:
    results: list[Result]
    warnings: str

    @property
    def passed(self) -> bool:
        """False also if something is undecided."""
        return all(result.passed for result in self.results)

    def __bool__(self) -> bool:
        return self.passed

    def __getitem__(self, name: str) -> Result:
        """Of several with that name, the first that has not passed."""
        found = sorted((result for result in self.results if result.name == name), key=lambda own: own.passed)
        if not found:
            raise KeyError(name)
        return found[0]


@dataclass(frozen=True)
class Finding:
    kind: Literal["violation", "warning", "inconclusive", "broken"]
    line: int
    message: str
    rule: str | None
    conversation: str | None
    blame: str | None


@dataclass(frozen=True)
class MonitorReport:
    findings: list[Finding]
    events: int
    pending: int
    warnings: str

    @property
    def violations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == "violation"]

    @property
    def passed(self) -> bool:
        """False also if a line is broken or a conversation inconclusive."""
        return all(finding.kind == "warning" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed


def check(
    model: File,
    *,
    settings: Settings | None = None,
    protocol: str | None = None,
    system: str | None = None,
    property: str | None = None,
    formulas: Iterable[str] = (),
    channels: str | None = None,
    time_limit: float | None = None,
) -> CheckReport:
    """As `colloquy check`. The time limit is in seconds."""
    arguments = command(
        "check",
        model,
        settings=settings,
        protocol=protocol,
        system=system,
        property=property,
        formula=list(formulas),
        channels=channels,
        time_limit=time_limit,
        json=True,
    )
    [report], warnings = objects_from(arguments)
    results = [
        Result(
            own["name"],
            own["verdict"],
            own.get("protocol"),
            own.get("expected_to_fail", False),
            [assumption["text"] for assumption in own["assumes"]],
            own.get("notes", []),
            own.get("trace", []),
        )
        for own in report["results"]
    ]
    return CheckReport(results, warnings)


def monitor(
    model: File,
    log: File | Iterable[Mapping[str, object]],
    *,
    settings: Settings | None = None,
    protocol: str | None = None,
    map: Mapping[str, str] | None = None,
    open: bool = False,
) -> MonitorReport:
    """As `colloquy monitor`. The log is a file, or its events."""
    path, text = (
        (log, "") if isinstance(log, str | os.PathLike) else ("-", "".join(json.dumps(own) + "\n" for own in log))
    )
    columns = [f"{name}={column}" for name, column in (map or {}).items()]
    arguments = command("monitor", model, path, settings=settings, protocol=protocol, map=columns, open=open, json=True)
    (*notices, summary), warnings = objects_from(arguments, text)
    findings = [
        Finding(own["kind"], own["line"], own["message"], own.get("rule"), own.get("conversation"), own.get("blame"))
        for own in notices
    ]
    return MonitorReport(findings, summary["events"], summary["pending"], warnings)
