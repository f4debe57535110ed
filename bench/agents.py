"""Checks a Contract Net among BDI agents, beside its bare protocol. Needs GNU `time`."""

import argparse
import json

from measure import COLLOQUY, ROOT, Command, Measurement, build, header, row, side_by_side

MODEL = ROOT / "examples" / "agents" / "contract_net.cq"
SIZES = [4, 6, 8]


def check(*flags: str) -> Command:
    return [COLLOQUY, "check", MODEL, "--json", *flags]


def states(run: Measurement) -> int:
    report = json.loads(run.output)
    if any(result["verdict"] != "holds" for result in report["results"]):
        raise SystemExit("a verdict is wrong")
    return int(report["search"]["states"])


def cost(run: Measurement) -> str:
    return f"{states(run):,} states, {run.seconds:.2f} s, {run.peak_bytes >> 20} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    build()
    header("Bidders", "Agents", "Bare protocol", "Ratio of states")
    for size in SIZES:
        commands = [check(f"--set=N={size}"), check("--protocol=ContractNet", f"--set=Bidder={size}")]
        agents, bare = side_by_side(commands, rounds)
        row(size, cost(agents), cost(bare), f"{states(agents) / states(bare):.0f}")


if __name__ == "__main__":
    main()
