"""Enumerates contest nets beside SPIN. Needs `spin`, `gcc` and GNU `time`."""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

from measure import COLLOQUY, Command, build, compile_helper, header, mean, row, side_by_side

NETS = [
    "Philosophers-PT-000010",
    "Dekker-PT-015",
    "SharedMemory-PT-000010",
    "Kanban-PT-00005",
    "FMS-PT-00005",
    "Peterson-PT-3",
]


def analyze(net: Path, threads: int, *flags: str) -> Command:
    return [COLLOQUY, "analyze", net, "--json", "--engine", "explicit", "--no-reduce", f"--threads={threads}", *flags]


def evict(program: Path) -> None:
    """Linux may cache a file that has just been written in large pieces, and counts all of a piece as resident."""
    with program.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compile_spin(net: Path, folder: Path) -> Command:
    """A verifier whose stack and hash table just fit the net, so that neither inflates its memory."""
    subprocess.run([COLLOQUY, "export", net, "-o", folder / "net.pml"], check=True)
    subprocess.run(["spin", "-a", "net.pml"], cwd=folder, check=True, capture_output=True)
    subprocess.run(["gcc", "-O2", "-w", "-DNOREDUCE", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder, check=True)
    pan: Command = [folder / "pan", "-E", "-n"]
    trial = subprocess.run([*pan, "-m10000000"], cwd=folder, check=True, capture_output=True, text=True).stdout
    depth = number_in(trial, r"depth reached (\d+)")
    return [*pan, f"-m{depth + 10}", f"-w{spin_states(trial).bit_length()}"]


def number_in(text: str, pattern: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise ValueError(f"SPIN's output lacks {pattern}:\n{text}")
    return int(found[1])


def spin_states(output: str) -> int:
    return number_in(output, r"(\d+) states, stored")


def against_spin(corpus: Path, rounds: int) -> None:
    titles = ["SPIN s", "Count s", "Speed", "2 threads", "Handover ns", "Memory", "Report speed", "Report memory"]
    header("Net", "States", *titles)
    speeds, scalings, report_speeds = [], [], []
    # A virtual machine's cores may share a cache in one minute and not in the next, and two threads feel that.
    probe = compile_helper("handover")
    for name in NETS:
        net = corpus / "mcc" / name / "model.pnml"
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            counts = [analyze(net, threads, "--count") for threads in (1, 2)]
            commands = [compile_spin(net, folder), *counts, [probe], analyze(net, 1)]
            spin, one, two, handover, report = side_by_side(commands, rounds, folder)
        if {run.figure("states") for run in (one, two, report)} != {spin_states(spin.output)}:
            raise SystemExit(f"{name}: the state counts differ")
        speeds.append(spin.seconds / one.seconds)
        scalings.append(one.seconds / two.seconds)
        report_speeds.append(spin.seconds / report.seconds)
        row(
            name,
            f"{one.figure('states'):,}",
            f"{spin.seconds:.2f}",
            f"{one.seconds:.3f}",
            f"{speeds[-1]:.1f}",
            f"{scalings[-1]:.2f}",
            handover.output.strip(),
            f"{max(one.peak_bytes, two.peak_bytes) / spin.peak_bytes:.2f}",
            f"{report_speeds[-1]:.1f}",
            f"{report.peak_bytes / spin.peak_bytes:.2f}",
        )
    row("Geometric mean", "", "", "", mean(speeds), mean(scalings), "", "", mean(report_speeds), "")


def growth(corpus: Path, rounds: int) -> None:
    """The same net with more cards in each cell, which multiplies its states."""
    header("Kanban cards", "States", "Arcs", "Seconds", "Peak MB", "ns for each arc")
    with tempfile.TemporaryDirectory() as scratch:
        net = Path(scratch) / "kanban.net"
        subprocess.run([COLLOQUY, "export", corpus / "mcc/Kanban-PT-00005/model.pnml", "-o", net], check=True)
        text = net.read_text()
        for cards in (4, 5, 6, 7):
            net.write_text(text.replace("(5)", f"({cards})"))
            [run] = side_by_side([analyze(net, 1, "--count")], rounds)
            arcs = run.figure("arcs")
            row(
                cards,
                f"{run.figure('states'):,}",
                f"{arcs:,}",
                f"{run.seconds:.2f}",
                run.peak_bytes >> 20,
                f"{run.seconds / arcs * 1e9:.1f}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with mcc/<instance>/model.pnml")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    build()
    evict(COLLOQUY)
    against_spin(arguments.corpus.resolve(), arguments.rounds)
    growth(arguments.corpus.resolve(), arguments.rounds)


if __name__ == "__main__":
    main()
