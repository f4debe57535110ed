"""Checks each example in `examples/semantics`. Needs GNU `time`."""

import argparse
import json

from measure import COLLOQUY, ROOT, build, header, row, side_by_side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    build()
    header("Example", "Checks", "Largest search", "Seconds")
    models = sorted((ROOT / "examples" / "semantics").glob("*.cq"))
    runs = side_by_side([[COLLOQUY, "check", model, "--json"] for model in models], rounds)
    for model, run in zip(models, runs, strict=True):
        report = json.loads(run.output)
        if any(result["verdict"] == "unknown" for result in report["results"]):
            raise SystemExit(f"{model.name} has no verdict")
        row(f"`{model.name}`", len(report["results"]), f"{int(report['search']['states']):,}", f"{run.seconds:.2f}")


if __name__ == "__main__":
    main()
