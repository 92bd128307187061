"""OSQP in a process of its own, as nothing else can stop one of its factorisations when the time is up.

That process runs this file as a script, so it imports nothing of svmkit.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import IO, Any


class Ended(Exception):
    """The process is gone: its time was up, or the system killed it."""


@contextmanager
def engine_for(seconds: float) -> Iterator[Callable[..., Any]]:
    """A function that calls the method of an `osqp.OSQP` with a given name, for so many seconds."""
    process = subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent
    )

    def call(method: str, *arguments: Any, **named: Any) -> Any:
        assert process.stdin
        assert process.stdout
        try:
            _send((method, arguments, named), process.stdin)
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Ended from None

    alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), process.kill)
    try:
        alarm.start()
        yield call
    finally:
        alarm.cancel()
        with suppress(OSError), process:
            process.kill()


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    import osqp

    engine = osqp.OSQP()
    while True:
        method, arguments, named = pickle.load(sys.stdin.buffer)
        result = getattr(engine, method)(*arguments, **named)
        if method == "solve":  # its figures come with a method, which cannot be pickled
            result.info = SimpleNamespace(**{name: it for name, it in vars(result.info).items() if not callable(it)})
        _send(result, answers)


if __name__ == "__main__":
    _serve()
