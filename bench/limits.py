"""Runs each kind of search into its limits, and compares the time and the memory that it takes with them."""

import tempfile
from pathlib import Path

from measure import COLLOQUY, ROOT, build, header, measure, row

SECONDS = 5
MEBIBYTES = [100, 400, 1600]

PHILOSOPHERS = [str(ROOT / "examples/nets/philosophers.cq"), "--set=N=60"]
AGENTS = [str(ROOT / "examples/agents/contract_net.cq"), "--set=N=20"]
PROTOCOL = [str(ROOT / "bench/models/contract_net.cq"), "--set=N=20"]

SEARCHES = {
    "A net of 900,000 nodes": ["check", "large.net"],
    "System": ["check", *PHILOSOPHERS],
    "System, enumerated": ["check", *PHILOSOPHERS, "--engine=explicit", "--formula=AG EF !deadlock"],
    "System, LTL": ["check", *PHILOSOPHERS, "--engine=explicit", "--formula=G (deadlock -> X deadlock)"],
    "Agents": ["check", *AGENTS],
    "Agents, diagrams": ["check", *AGENTS, "--engine=symbolic"],
    "Agents, `analyze`": ["analyze", *AGENTS],
    "Protocol, unreduced": ["check", *PROTOCOL, "--no-reduce"],
    "Transition system": ["export", *PHILOSOPHERS, "--output=states.aut"],
}


def write_large_net(path: Path) -> None:
    """Most of the work on it is reading and setting up."""
    path.write_text("pl p0 (1)\n" + "".join(f"tr t{at} p{at} -> p{at + 1} q{at}\n" for at in range(300_000)))


def main() -> None:
    build()
    header("Share of the limit", *(f"{name} at {size} MiB" for size in MEBIBYTES for name in ("Memory", "Time")))
    has_passed = False
    for name, arguments in SEARCHES.items():
        shares = []
        for size in MEBIBYTES:
            limits = [f"--memory-limit={size}M", f"--time-limit={SECONDS}"]
            with tempfile.TemporaryDirectory() as folder:
                write_large_net(Path(folder) / "large.net")
                run = measure([COLLOQUY, *arguments, *limits], Path(folder), statuses=(0, 1, 3))
            memory, time = run.peak_bytes / (size << 20), run.seconds / SECONDS
            has_passed |= memory > 1 or time > 1.1
            shares += [memory, time]
        row(name, *(f"{share:.0%}" for share in shares))
    raise SystemExit(has_passed)


if __name__ == "__main__":
    main()
