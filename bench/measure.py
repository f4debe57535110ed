"""Runs commands and measures them, for the benchmarks in this folder."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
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

    def figure(self, name: str) -> int:
        """A count from Colloquy's JSON."""
        return int(json.loads(self.output)[name])


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)


def measure(command: Command, folder: Path = ROOT) -> Measurement:
    """Wall time from start to exit, and peak resident memory."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measurement(seconds, usage.ru_maxrss * 1024, output.read())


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
