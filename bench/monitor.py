"""Monitors a million events beside a plain Python loop over the same file. Needs GNU `time`."""

import argparse
import heapq
import json
import random
import sys
import tempfile
from collections import deque
from pathlib import Path

from measure import COLLOQUY, ROOT, Command, build, header, row, side_by_side

DEADLINE = 100
# With answers 50 s after their requests on average, 5,000 are open at a time.
REQUESTS_A_SECOND = 100


def write_log(path: Path, events: int) -> None:
    """Each request is a conversation. One answer in a thousand is late, and one is wrong."""
    rng = random.Random(1)
    due: list[tuple[float, int]] = []
    with path.open("w") as log:

        def write(time: float, number: int, act: str, ends: tuple[str, str], key: int) -> None:
            event = {"time": round(time, 3), "conversation": f"c{number}", "from": ends[0], "to": ends[1], "act": act}
            log.write(json.dumps({**event, "content": {"id": key}}) + "\n")

        def answer_until(now: float) -> None:
            while due and due[0][0] <= now:
                time, number = heapq.heappop(due)
                write(time, number, "response", ("server", "client"), number + (rng.random() < 0.001))

        for number in range(events // 2):
            now = number / REQUESTS_A_SECOND
            answer_until(now)
            write(now, number, "request", ("client", "server"), number)
            heapq.heappush(due, (now + (DEADLINE + 5 if rng.random() < 0.001 else rng.uniform(1, 99)), number))
        answer_until(float("inf"))


def python_rules(log: Path) -> int:
    violations = 0
    waiting: set[tuple[str, int]] = set()
    deadlines: deque[tuple[float, tuple[str, int]]] = deque()
    for line in log.open():
        event = json.loads(line)
        time, key = event["time"], (event["conversation"], event["content"]["id"])
        while deadlines and deadlines[0][0] < time:
            overdue = deadlines.popleft()[1]
            if overdue in waiting:
                waiting.remove(overdue)
                violations += 1
        if event["act"] == "request":
            waiting.add(key)
            deadlines.append((time + DEADLINE, key))
        else:
            waiting.discard(key)
    return violations + len(waiting)


def python_flow(log: Path) -> int:
    violations, waiting = 0, {}
    for line in log.open():
        event = json.loads(line)
        if event["act"] == "request":
            waiting[event["conversation"]] = (event["to"], event["from"], event["content"]["id"])
        elif waiting.pop(event["conversation"], None) != (event["from"], event["to"], event["content"]["id"]):
            violations += 1
    return violations + len(waiting)


def monitor(protocol: str, log: Path) -> Command:
    return [COLLOQUY, "monitor", ROOT / "bench" / "models" / "requests.cq", log, "--protocol", protocol, "--json"]


def compare(events: int, rounds: int) -> None:
    header("Judged by", "Events", "Python s", "Colloquy s", "Speed", "Peak MB", "At ten times the log")
    with tempfile.TemporaryDirectory() as scratch:
        log, long_log = Path(scratch) / "log.jsonl", Path(scratch) / "long.jsonl"
        write_log(log, events)
        write_log(long_log, 10 * events)
        for protocol in ("Rules", "Flow"):
            loop: Command = [sys.executable, __file__, "--loop", protocol, log]
            python, own = side_by_side([loop, monitor(protocol, log)], rounds)
            [long] = side_by_side([monitor(protocol, long_log)], 1)
            if json.loads(own.output.splitlines()[-1])["violations"] != int(python.output):
                raise SystemExit(f"{protocol}: the numbers of violations differ")
            times = [f"{python.seconds:.2f}", f"{own.seconds:.3f}", f"{python.seconds / own.seconds:.1f}"]
            row(protocol, f"{events:,}", *times, *[f"{run.peak_bytes / 2**20:.1f}" for run in (own, long)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--loop", nargs=2, metavar=("PROTOCOL", "LOG"), help="run only the Python loop")
    arguments = parser.parse_args()
    if arguments.loop:
        protocol, log = arguments.loop
        print({"Rules": python_rules, "Flow": python_flow}[protocol](Path(log)))
    else:
        build()
        compare(arguments.events, arguments.rounds)


if __name__ == "__main__":
    main()
