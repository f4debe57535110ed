"""Runs BDI agents beside python-agentspeak, with a journal, and over NATS. Needs GNU `time` and `nats-server`."""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from measure import COLLOQUY, ROOT, Command, Measurement, build, header, measure, row

PEER = ROOT / "target" / "agentspeak"
CROWD = 100_000


def run(model: str, *flags: str, **settings: int) -> Command:
    chosen = [f"--set={name}={value}" for name, value in settings.items()]
    return [COLLOQUY, "run", ROOT / "bench" / "models" / f"{model}.cq", "--json", *chosen, *flags]


def rate(measured: Measurement) -> float:
    """Colloquy is charged for its whole process, compiling included."""
    return measured.figure("messages") / measured.cpu_seconds


def peer_rate(model: str, size: int, repeats: int) -> float:
    script = ROOT / "bench" / "agentspeak_peer.py"
    messages, seconds = measure([PEER / "bin" / "python", script, model, str(size), str(repeats)]).output.split()
    return int(messages) / float(seconds)


def beside_the_peer(rounds: int) -> None:
    if not PEER.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin" / "pip", "install", "--quiet", "agentspeak==0.2.2"], check=True)
    header("Messages per CPU second", "python-agentspeak", "Colloquy", "Ratio")
    for title, own, peer in [
        ("Ring of 100", run("ring", N=100, MESSAGES=5_000_000), ("ring", 100, 30_000)),
        ("Contract Net, 10 bidders", run("tenders", N=10, ROUNDS=50_000), ("tenders", 10, 1000)),
    ]:
        pairs = [(peer_rate(*peer), rate(measure(own))) for _ in range(rounds)]
        theirs, ours = (statistics.median(column) for column in zip(*pairs, strict=True))
        row(title, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.1f}")


def crowds(rounds: int) -> None:
    header("Ring", "Figure")
    few, many = (
        statistics.median(rate(measure(run("ring", N=size, MESSAGES=5_000_000))) for _ in range(rounds))
        for size in (100, 10_000)
    )
    row("Rate with 10,000 agents over that with 100", f"{many / few:.2f}")
    idle = [measure(run("ring", N=size, MESSAGES=0)).peak_bytes for size in (1, CROWD)]
    row("Bytes for each idle agent", f"{(idle[1] - idle[0]) / CROWD:,.0f}")
    starts = [measure(run("ring", "--max-steps=0", N=CROWD)).seconds for _ in range(rounds)]
    row("Seconds to compile, start 100,000 agents, report and exit", f"{statistics.median(starts):.2f}")


def tenfold() -> None:
    header("Ring", "Messages", "Seconds", "Peak MB")
    for size, messages in [(1000, 500_000), (10_000, 5_000_000)]:
        measured = measure(run("ring", N=size, MESSAGES=messages))
        row(f"{size:,} agents", f"{messages:,}", f"{measured.seconds:.2f}", measured.peak_bytes >> 20)
    header("The first Contract Net", "Seconds", "Peak MB")
    for size in (30, 300):
        measured = measure(run("tenders", N=size, ROUNDS=1))
        row(f"{size} bidders", f"{measured.seconds:.2f}", measured.peak_bytes >> 20)


def report(title: str, runs: list[Measurement], messages: int) -> None:
    wall, cpu = max(own.seconds for own in runs), sum(own.cpu_seconds for own in runs)
    row(title, f"{messages / wall:,.0f}", f"{messages / cpu:,.0f}")


def durable(folder: str) -> None:
    header("Messages", "Per second", "Per CPU second")
    for title, command in [
        ("Ring, with a journal", run("ring", f"--state={folder}/ring", MESSAGES=3_000_000)),
        ("Contract Net, with a journal", run("tenders", f"--state={folder}/tenders", ROUNDS=20_000)),
    ]:
        measured = measure(command)
        report(title, [measured], measured.figure("messages"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = shutil.which("nats-server") or "/usr/sbin/nats-server"
    serve = [program, "-js", "-sd", folder, "-a", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as server, ThreadPoolExecutor() as pool:
        try:
            time.sleep(1)
            for title, journals in [("Contract Net over NATS", False), ("The same, with journals", True)]:
                commands = []
                for host in ("manager", "bidders"):
                    state = [f"--state={folder}/{host}"] if journals else []
                    commands.append(run("tenders", f"--nats=127.0.0.1:{port}", f"--host={host}", *state, ROUNDS=1000))
                report(title, list(pool.map(measure, commands)), 1000 * 31)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    build()
    beside_the_peer(rounds)
    crowds(rounds)
    tenfold()
    with tempfile.TemporaryDirectory() as folder:
        durable(folder)


if __name__ == "__main__":
    main()
