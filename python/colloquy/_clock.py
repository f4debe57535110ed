"""An event loop whose time stands still until it is told to pass."""

import asyncio
import selectors
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

# The longest wait that asyncio ever asks of a selector.
DAY = 24 * 3600
# For how long, in real time, a silent socket is waited for.
SOCKET_SECONDS = 2
MOST_TURNS = 1_000_000


class Selector(selectors.DefaultSelector):
    """Stops its loop where that would wait for a timer, or for ever."""

    def __init__(self, stop: Callable[[], None]) -> None:
        super().__init__()
        self.stop = stop
        self.threads = self.turns = 0
        self.next_timer: float | None = None

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.turns += 1
        if self.turns > MOST_TURNS:
            raise RecursionError("the agent never comes to rest")
        if timeout == 0 or self.threads:
            return super().select(0 if timeout == 0 else None)
        # The loop has one socket of its own.
        events = super().select(SOCKET_SECONDS if len(self.get_map()) > 1 else 0)
        if not events:
            self.next_timer = timeout
            self.stop()
        return events


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.now = 0.0
        self.selector = Selector(self.stop)
        super().__init__(self.selector)

    def time(self) -> float:
        return self.now

    def run_in_executor(self, executor: Executor | None, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        def count_down(_: object) -> None:
            self.selector.threads -= 1

        future = super().run_in_executor(executor, func, *args)
        self.selector.threads += 1
        future.add_done_callback(count_down)
        return future

    @property
    def has_timer(self) -> bool:
        return self.selector.next_timer is not None

    def settle(self) -> None:
        """Runs all that can run now."""
        self.selector.turns = 0
        self.run_forever()

    def wait(self) -> float:
        """Lets the next timer ring, and gives the seconds until then."""
        before, step = self.now, float(DAY)
        while step >= DAY and self.selector.next_timer is not None:
            step = self.selector.next_timer
            self.now += step + 1e-6
            self.settle()
        return self.now - before

    def finish(self) -> None:
        self.set_exception_handler(lambda *_: None)
        for task in asyncio.all_tasks(self):
            task.cancel()
        try:
            self.settle()
        finally:
            self.close()
