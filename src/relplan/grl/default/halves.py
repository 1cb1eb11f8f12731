"""One object's work in two halves, the second in a process of its own where that can be had.

Threads gain little here, as half of the work needs the GIL. `multiprocessing` would run the user's
script again, and cannot start from a cluster's worker.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any, Concatenate, Generic, ParamSpec, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from relplan.diagnostics import RelplanError

Worker = TypeVar("Worker")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
_IN_PARTNER = "RELPLAN_IN_PARTNER"


class Halves(Generic[Worker]):
    """Each process has a worker from `make`. Without a second, `own` does both halves in turn."""

    def __init__(self, make: Callable[[], Worker], apart: bool) -> None:
        if _IN_PARTNER in os.environ:  # Unpickling has imported the very module that trains.
            raise RelplanError("a second training process cannot start a run of its own")
        self._partner: _Partner | None = None
        try:
            # A user's generator may hold what cannot be sent, or be unpickled over there.
            with contextlib.suppress(Exception):
                self._partner = _Partner(cloudpickle.dumps(make)) if apart else None
            self.own = make()
            if self._partner and not self._partner.is_ready():
                self.close()
        except BaseException:
            self.close()
            raise

    def both(
        self,
        method: Callable[Concatenate[Worker, int, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> tuple[Result, Result]:
        """The method's results for the halves 0 and 1. It must leave its arguments as they are."""
        if self._partner is None:
            return method(self.own, 0, *args, **kwargs), method(self.own, 1, *args, **kwargs)
        self._partner.send((method, args, kwargs))
        return method(self.own, 0, *args, **kwargs), self._partner.answer()

    def close(self) -> None:
        if self._partner:
            self._partner.close()
            self._partner = None


class _Partner:
    """It ends when its input does, so it does not outlive this process. Ctrl-C passes it by."""

    def __init__(self, recipe: bytes) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), _IN_PARTNER: "1"},
            process_group=0,
        )
        assert self._process.stdin and self._process.stdout
        self._questions, self._answers = self._process.stdin, self._process.stdout
        self.send(recipe)

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # `answer` reports the loss.
            _write(self._questions, message)

    def answer(self) -> Any:
        try:
            found = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            hint = "it may lack memory; a run with a folder can be resumed"
            raise RelplanError("the second training process was lost", hint=hint) from None
        if isinstance(found, Exception):
            raise found
        return found

    def is_ready(self) -> bool:
        with contextlib.suppress(Exception):
            return self.answer() is True
        return False

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self._process.kill()


def _write(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    try:
        make = pickle.loads(pickle.load(questions))
        threadpool_limits(1)
        worker = make()
    except Exception:  # The first process meets the same fault, or else does without this one.
        return
    _write(answers, True)
    while True:
        method, args, kwargs = pickle.load(questions)
        try:
            found = method(worker, 1, *args, **kwargs)
        except Exception as error:
            found = error
        _write(answers, found)


if __name__ == "__main__":
    with (
        contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError),
        os.fdopen(os.dup(1), "wb") as channel,
    ):
        os.dup2(2, 1)  # What a user's code prints must not get among the answers.
        _serve(sys.stdin.buffer, channel)
