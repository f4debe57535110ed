"""Checks three protocols with many agents, beside SPIN on the same ones. Needs `spin`, `gcc` and GNU `time`."""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

from measure import COLLOQUY, ROOT, Command, Measurement, build, header, row, side_by_side

# For each protocol: the largest size that SPIN reaches in about 10 s, and a change that seeds a fault.
PROTOCOLS = {
    "contract_net": (7, "late refuse {}", ""),
    "english_auction": (9, "b -> Auctioneer: pay", "b -> Auctioneer: pay when false"),
    "two_phase_commit": (10, "late yes {}", ""),
}
SIZES = [25, 100, 200]


def check(model: Path | str, *flags: str) -> Command:
    return [COLLOQUY, "check", model, "--json", "--threads=1", *flags]


def verdicts(run: Measurement) -> set[str]:
    return {result["verdict"] for result in json.loads(run.output)["results"]}


def cost(run: Measurement) -> str:
    return f"{run.seconds:.2f} s, {run.peak_bytes >> 20} MB"


def compile_spin(model: Path, size: int, folder: Path) -> Command:
    subprocess.run(["spin", f"-DN={size}", "-DORDERED", "-a", model], cwd=folder, check=True, capture_output=True)
    subprocess.run(["gcc", "-O2", "-w", "-DSAFETY", "-DNOFAIR", "-o", "pan", "pan.c"], cwd=folder, check=True)
    return [folder / "pan", "-q", "-n", "-w22"]


def against_spin(promela: Path, rounds: int) -> None:
    header("Protocol", "N", "SPIN", "Colloquy", "Speed", *[f"N = {size}" for size in SIZES], "Seeded fault, N = 100")
    for name, (size, right, wrong) in PROTOCOLS.items():
        model = ROOT / "bench" / "models" / f"{name}.cq"
        with tempfile.TemporaryDirectory() as scratch:
            faulty = Path(scratch) / "faulty.cq"
            faulty.write_text(model.read_text().replace(right, wrong))
            pan = compile_spin(promela / f"{name}.pml", size, Path(scratch))
            sound = [check(model, f"--set=N={count}") for count in [size, *SIZES]]
            spin, *own, seeded = side_by_side([pan, *sound, check(faulty, "--set=N=100")], rounds, Path(scratch))
        agree = "errors: 0" in spin.output and all(verdicts(run) == {"holds"} for run in own)
        if not agree or "violated" not in verdicts(seeded):
            raise SystemExit(f"{name}: a verdict is wrong")
        row(
            name, size, cost(spin), cost(own[0]), f"{spin.seconds / own[0].seconds:.0f}", *map(cost, [*own[1:], seeded])
        )


def library(rounds: int) -> None:
    names = re.findall(r"^protocol (\w+)", (ROOT / "std" / "fipa.cq").read_text(), re.MULTILINE)
    runs = side_by_side([check("std::fipa", "--protocol", name) for name in names], rounds)
    header("Slowest of std::fipa", "Seconds")
    for name, run in sorted(zip(names, runs, strict=True), key=lambda pair: -pair[1].seconds)[:3]:
        row(name, f"{run.seconds:.2f}")


def small() -> None:
    names = ["tutorial/race.cq", "protocols/contract_net_faulty.cq"]
    runs = side_by_side([[COLLOQUY, "check", ROOT / "examples" / name] for name in names], 21)
    header("Small protocol", "Milliseconds")
    for name, run in zip(names, runs, strict=True):
        row(name, f"{run.seconds * 1000:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("promela", type=Path, help="a folder with the same three protocols as .pml files")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    build()
    against_spin(arguments.promela.resolve(), arguments.rounds)
    library(arguments.rounds)
    small()


if __name__ == "__main__":
    main()
