import contextlib
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

COLLOQUY = str(Path(sys.executable).with_name("colloquy"))
SERVERS = str(Path(__file__).with_name("servers.py"))
EXAMPLES = Path(__file__).parents[2] / "examples"


@contextlib.contextmanager
def served(kind):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        child = subprocess.Popen([sys.executable, SERVERS, kind, str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    try:
        yield url + ("mcp" if kind == "mcp" else "")
    finally:
        child.kill()
        child.wait()


@pytest.fixture(scope="session")
def a2a_url():
    with served("a2a") as url:
        yield url


@pytest.fixture(scope="session")
def mcp_url():
    with served("mcp") as url:
        yield url


class Guard:
    def __init__(self, log, *arguments):
        self.path = log
        with log.open("w") as file:
            self.child = subprocess.Popen([COLLOQUY, "guard", *map(str, arguments), "--listen=0"], stderr=file)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 30
        while not (found := re.search(pattern, self.path.read_text())):
            assert time.monotonic() < deadline, self.path.read_text()
            time.sleep(0.02)
        return found

    @property
    def url(self):
        return self.wait_for(r"listens at (\S+)\n")[1]

    def stop(self):
        self.child.send_signal(signal.SIGINT)
        return self.child.wait(30), self.path.read_text()


@pytest.fixture
def guard(tmp_path):
    started = []

    def start(*arguments):
        started.append(Guard(tmp_path / f"guard{len(started)}.log", *arguments))
        return started[-1]

    yield start
    for own in started:
        own.child.kill()
        own.child.wait()


@pytest.fixture
def model(tmp_path):
    def write(text):
        (tmp_path / "m.cq").write_text(text)
        return tmp_path / "m.cq"

    return write
