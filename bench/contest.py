"""Scores Colloquy on a folder of Model Checking Contest instances that has an `answers.tsv`."""

import argparse
import csv
import json
import random
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from measure import COLLOQUY, build, header, measure, row

KINDS = ["Reachability", "UpperBounds", "LTL", "CTL"]
VERDICTS = {"holds": "TRUE", "violated": "FALSE"}

# By instance and examination, each key's value.
Answers = dict[tuple[str, str], dict[str, str]]


class Score:
    def __init__(self, corpus: Path, mebibytes: int, flags: list[str]) -> None:
        self.corpus, self.memory_limit, self.flags = corpus.resolve(), mebibytes << 20, flags
        self.answers: Answers = defaultdict(dict)
        for known in table(corpus / "answers.tsv"):
            self.answers[known["instance"], known["examination"]][known["key"]] = known["value"].lstrip("+")
        self.wrong: list[str] = []
        self.techniques: Counter[str] = Counter()
        self.overrun = 0.0
        self.peak_bytes = 0

    def run(self, command: str, instance: str, seconds: float, *flags: str | Path) -> tuple[dict[str, Any], float]:
        limits = [f"--time-limit={seconds}", f"--memory-limit={self.memory_limit}"]
        model = self.corpus / instance / "model.pnml"
        done = measure([COLLOQUY, command, model, "--json", *limits, *flags, *self.flags], statuses=range(256))
        self.overrun = max(self.overrun, done.seconds / seconds - 1)
        self.peak_bytes = max(self.peak_bytes, done.peak_bytes)
        if done.status not in (0, 1, 3):
            self.wrong.append(f"{instance}: exit status {done.status}")
        if done.peak_bytes > self.memory_limit:
            self.wrong.append(f"{instance} {' '.join(map(str, flags))}: took {done.peak_bytes >> 20} MiB")
        return json.loads(done.output or "{}"), done.seconds

    def is_right(self, what: str, found: str | None, known: str | None) -> bool:
        if None not in (found, known) and found != known:
            self.wrong.append(f"{what}: {found}, not {known}")
        return found is not None and known in (found, None)

    def check(self, instance: str, examination: str, seconds: float, *flags: str) -> tuple[list[str], float]:
        """The formulas that get an answer."""
        formulas = self.corpus / instance / f"{examination}.xml"
        report, taken = self.run("check", instance, seconds, "--formulas", formulas, *flags)
        answered, known = [], self.answers[instance, examination]
        for result in report.get("results", []):
            if self.is_right(
                result["name"], result.get("value", VERDICTS.get(result["verdict"])), known.get(result["name"])
            ):
                answered.append(result["name"])
                self.techniques[result["technique"]] += 1
        return answered, taken

    def formulas(self, sample: Path, seconds: float) -> None:
        rows, times = table(sample), []
        for own in rows:
            answered, taken = self.check(
                own["instance"], own["examination"], seconds, "--threads=1", f"--property={own['formula']}"
            )
            times.append(taken if answered else float("inf"))
            if not answered:
                print("missed", own["formula"], own["verifypn_s"], own["lola_s"], flush=True)
        header(f"Of {len(rows)} formulas", "Answered", "Median s")
        peers = {
            name: [float(own[f"{name.lower()}_s"].replace("-", "inf")) for own in rows] for name in ("verifypn", "LoLA")
        }
        for name, column in {**peers, "Colloquy": times}.items():
            row(name, sum(own < float("inf") for own in column), f"{statistics.median(column):.3f}")

    def files(self, share: float, seed: int, seconds: float) -> None:
        files = [key for key in self.answers if (self.corpus / key[0] / f"{key[1]}.xml").exists()]
        counts = {kind: [0, 0] for kind in KINDS}
        for instance, examination in sorted(random.Random(seed).sample(files, round(share * len(files)))):
            known = self.answers[instance, examination].keys()
            missed = known - set(self.check(instance, examination, seconds)[0])
            count = counts[next(kind for kind in KINDS if examination.startswith(kind))]
            count[:] = count[0] + len(known) - len(missed), count[1] + len(known)
            if missed:
                print("missed", len(missed), instance, examination, flush=True)
        header("Formulas", "Answered", "Known", "Share")
        for kind, (answered, total) in counts.items():
            row(kind, answered, total, f"{answered / max(total, 1):.1%}")

    def sizes(self, seconds: float) -> None:
        spaces = {
            instance: known for (instance, examination), known in self.answers.items() if examination == "StateSpace"
        }
        counted = 0
        for instance, known in spaces.items():
            report, taken = self.run("analyze", instance, seconds, "--count")
            self.is_right(f"{instance} arcs", report.get("arcs"), known.get("TRANSITIONS"))
            is_counted = self.is_right(f"{instance} states", report.get("states"), known["STATES"])
            counted += is_counted
            if taken > 1 or not is_counted:
                print("counted" if is_counted else "missed", instance, f"{taken:.1f} s", flush=True)
        print(f"\nExact sizes: {counted} of {len(spaces)}.")


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to Colloquy.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--formulas", type=Path, help="a table of single formulas, with the peers' times")
    parser.add_argument("--files", type=float, help="the share of the formula files to score")
    parser.add_argument("--sizes", action="store_true", help="count each state space")
    parser.add_argument("--seconds", type=float, help="for each run [default: 2 for a formula, and otherwise 30]")
    parser.add_argument("--mebibytes", type=int, default=6144, help="the memory limit, which no run may pass")
    parser.add_argument("--seed", type=int, default=1)
    options, flags = parser.parse_known_args()
    build()
    score = Score(options.corpus, options.mebibytes, flags)
    if options.formulas:
        score.formulas(options.formulas, options.seconds or 2)
    if options.files:
        score.files(options.files, options.seed, options.seconds or 30)
    if options.sizes:
        score.sizes(options.seconds or 30)
    print("\nDecided by:", dict(score.techniques.most_common()))
    print(f"The time limit was passed by at most {score.overrun:.0%}.")
    print(f"The greatest peak was {score.peak_bytes / score.memory_limit:.0%} of the memory limit.")
    print(f"Wrong: {len(score.wrong)}", *score.wrong, sep="\n")
    raise SystemExit(bool(score.wrong))


if __name__ == "__main__":
    main()
