"""Processes on this machine, or a Dask cluster, as one `Executor`."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from relplan.diagnostics import RelplanError

# A task that loses this many workers is taken to be what kills them.
ATTEMPTS = 3


class LocalWorkers(Executor):
    """A pool of one for each job, because a pool that loses a process fails all of its tasks."""

    def __init__(self, jobs: int) -> None:
        self._threads = ThreadPoolExecutor(jobs)
        self._own = threading.local()
        self._pools: list[ProcessPoolExecutor] = []
        self._context = multiprocessing.get_context("spawn")
        self._watched, self._lifeline = self._context.Pipe(duplex=False)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._attempt, lambda pool: pool.submit(fn, *args, **kwargs))

    def _attempt(self, start: Callable[[Executor], Future[Any]]) -> Any:
        for _ in range(ATTEMPTS):
            if self._lifeline.closed:
                break
            if getattr(self._own, "pool", None) is None:
                self._own.pool = ProcessPoolExecutor(1, self._context, _serve, (self._watched,))
                self._pools.append(self._own.pool)
            try:
                return start(self._own.pool).result()
            except BrokenProcessPool:
                self._own.pool = None
        hint = "it may lack memory; and a script must call this under `if __name__ == '__main__':`"
        raise RelplanError(f"its worker was lost {ATTEMPTS} times", hint=hint)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stops what is still running: training goes on from its checkpoint next time."""
        self._lifeline.close()
        self._threads.shutdown(cancel_futures=True)
        for pool in self._pools:
            pool.shutdown()


def _serve(watched: Connection) -> None:
    """A worker ends as soon as its parent lets go of the pipe, be it by choice or by a kill."""

    def watch() -> None:
        watched.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster_workers(scheduler: str) -> Iterator[Executor]:
    """Dask itself gives a lost worker's task to another."""
    try:
        from distributed import Client
    except ImportError:
        hint = "install it with: pip install 'relplan[cluster]'"
        raise RelplanError("a scheduler needs Dask", hint=hint) from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RelplanError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
