"""Measures the language: coloured models beside their unfolded nets, the compiler, and the simulator."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from measure import COLLOQUY, ROOT, Command, build, header, mean, row, side_by_side

COLOURED = [
    ("examples/nets/philosophers.cq", "N=10"),
    ("examples/nets/philosophers.cq", "N=13"),
    ("examples/nets/buyer_and_two_sellers.cq", "REPAIRED=true"),
    ("bench/models/mutex_ring.cq", "N=7"),
]

# Twenty lines, of which each copy uses the one before it.
UNIT = """enum Kind{n} {{ small{n}, large{n}(size: 1..9) }}
fn weight{n}(kind: Kind{n}) -> Int {{
  match kind {{ small{n} => 1, large{n}(size) => 2 * size }}
}}
class Store{n}(previous: Option<Store{before}>) {{
  place items: (Kind{n}, Int) = [(small{n}, 3), (large{n}(2), 1)]
  var total = 0
  port has(kind: Kind{n}) {{ read items(kind, count); when count > 0 }}
  transition restock {{ take items(kind, 0); put items(kind, weight{n}(kind)) }}
  method sell(kind: Kind{n}) -> Bool {{
    if !has(kind) {{ return false }}
    atomic {{ take items(kind, count); put items(kind, count - 1) }}
    for extra in [weight{n}(other) for other in Kind{n}] {{ total = total + extra }}
    match previous {{
      Some(store) => return store.sell(small{before})
      None => return true
    }}
  }}
}}

"""


def against_unfolded(scratch: Path, rounds: int) -> None:
    header("Model", "States", "Coloured s", "Unfolded s", "Rate", "2 threads")
    rates = []
    for model, setting in COLOURED:
        net = scratch / "unfolded.pnml"
        subprocess.run([COLLOQUY, "export", ROOT / model, "--set", setting, "-o", net], check=True)
        count: Command = [COLLOQUY, "analyze", "--count", "--json", "--engine", "explicit", "--no-reduce"]
        source: Command = [*count, ROOT / model, "--set", setting]
        commands: list[Command] = [[*source, "--threads=1"], [*count, net, "--threads=1"], [*source, "--threads=2"]]
        coloured, unfolded, two = side_by_side(commands, rounds)
        if coloured.figure("arcs") != unfolded.figure("arcs"):
            raise SystemExit(f"{model}: the counts differ")
        rates.append(unfolded.seconds / coloured.seconds)
        row(
            f"{Path(model).stem}, {setting}",
            f"{coloured.figure('states'):,}",
            f"{coloured.seconds:.3f}",
            f"{unfolded.seconds:.3f}",
            f"{rates[-1]:.2f}",
            f"{coloured.seconds / two.seconds:.2f}",
        )
    row("Geometric mean", "", "", "", mean(rates), "")


def compiling(scratch: Path, rounds: int) -> None:
    header("Lines", "ms", "µs for each line", "Peak MB")
    for lines in (5_000, 50_000):
        units = [UNIT.format(n=n, before=max(n - 1, 0)) for n in range(lines // UNIT.count("\n"))]
        source = scratch / "large.cq"
        source.write_text("".join(units) + "system Main {}\n")
        [run] = side_by_side([[COLLOQUY, "check", source]], rounds)
        row(f"{lines:,}", f"{run.seconds * 1e3:.0f}", f"{run.seconds / lines * 1e6:.1f}", run.peak_bytes >> 20)


def simulating(rounds: int) -> None:
    """The difference between a short and a long run leaves out the start."""
    header("Objects", "µs for each step")
    for objects in (10, 1_000, 100_000):
        run: Command = [COLLOQUY, "run", ROOT / "bench/models/workers.cq", "--simulate", f"--set=N={objects}"]
        short, long = side_by_side([[*run, "--max-steps=500000"], [*run, "--max-steps=1500000"]], rounds)
        row(f"{objects:,}", f"{long.seconds - short.seconds:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    build()
    with tempfile.TemporaryDirectory() as scratch:
        against_unfolded(Path(scratch), rounds)
        compiling(Path(scratch), rounds)
    simulating(rounds)


if __name__ == "__main__":
    main()
