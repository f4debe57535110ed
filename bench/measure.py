"""Runs commands and measures them, for the benchmarks in this folder."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLLOQUY = ROOT / "target" / "release" / "colloquy"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    output: str
    cpu_seconds: float
    status: int

    def figure(self, name: str) -> int:
        """A count from Colloquy's JSON."""
        return int(json.loads(self.output)[name])


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)


def compile_helper(name: str) -> Path:
    """One of the small programs in this folder."""
    target = ROOT / "target"
    subprocess.run(["rustc", "-O", "--edition=2024", "--out-dir", target, ROOT / "bench" / f"{name}.rs"], check=True)
    return target / name


def measure(command: Command, folder: Path = ROOT, statuses: Container[int] = (0, 1)) -> Measurement:
    """Wall time from start to exit, and peak resident memory."""
    # GNU time starts the command, since a child of Python would inherit Python's peak.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed: Command = ["time", "--quiet", "--format=%M %U %S", "--output", peak.name, *command]
        started = time.perf_counter()
        run = subprocess.run(timed, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
        seconds = time.perf_counter() - started
        if run.returncode not in statuses:
            raise subprocess.CalledProcessError(run.returncode, command)
        kilobytes, user, system = peak.read().split()
        return Measurement(seconds, int(kilobytes) * 1024, run.stdout, float(user) + float(system), run.returncode)


def side_by_side(commands: Sequence[Command], rounds: int, folder: Path = ROOT) -> list[Measurement]:
    """The median run of each command. They take turns, so that a change in load affects all alike."""
    runs = [[measure(command, folder) for command in commands] for _ in range(rounds)]
    return [sorted(column, key=lambda run: run.seconds)[rounds // 2] for column in zip(*runs, strict=True)]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["--:"] * (len(titles) - 1))


def mean(ratios: Sequence[float]) -> str:
    return f"**{statistics.geometric_mean(ratios):.2f}**"
