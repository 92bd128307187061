"""From an address to a Dask client that has workers, or to an error that says what is wrong."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import Any

from svmkit.base.errors import InputError
from svmkit.dask.client.failures import explaining_failures
from svmkit.dask.client.vetting import check_installations
from svmkit.parts.base import Part

_SECONDS_TO_ANSWER = 3
_SECONDS_FOR_WORKERS = 5
_SECONDS_TO_RECONNECT = 15
_EXAMPLE = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.1:8786."


@contextmanager
def connected(scheduler: Any, parts: Iterable[Part] = ()) -> Iterator[Any]:
    """The client for an address, or the given client, once its workers are known to have svmkit and these parts.

    A client that is made here is Dask's default within the block. Closing it cancels whatever it still has running.
    """
    distributed = _distributed()
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            _knock(scheduler)
            client = stack.enter_context(distributed.Client(scheduler, timeout=_SECONDS_TO_RECONNECT))
        elif not isinstance(client := scheduler, distributed.Client):
            raise InputError(f"scheduler must be an address or a distributed.Client, not a {type(client).__name__}.")
        if client.status != "running" or client.asynchronous:
            raise InputError("The Dask client is closed, or asynchronous. Make a new one, or give its address.")
        address = client.scheduler.address
        lost = f"The Dask scheduler at {address} went away, or cancelled the work. Check it, and run this again."
        with explaining_failures(lost):
            _wait_for_a_worker(client, address)
            check_installations(client, parts)
            yield client


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError('A scheduler needs Dask. Install it with: pip install "svmkit[dask]"') from None
    return distributed


def _knock(address: str) -> None:
    """A client alone would wait for ever on a port that is open but does not speak Dask, such as the dashboard's."""
    from distributed.comm import get_address_host_port, parse_address

    try:
        if parse_address(address)[0] != "inproc":
            host, port = get_address_host_port(address)
            if not (host.strip() and 0 < port < 2**16):
                raise ValueError(address)
    except (ValueError, NotImplementedError):
        raise InputError(f"{address!r} is not the address of a Dask scheduler. {_EXAMPLE}") from None
    # The caller's thread may have an event loop running, as a notebook's has.
    answers: list[bool] = []
    thread = Thread(target=lambda: answers.append(asyncio.run(_is_scheduler(address))))
    thread.start()
    thread.join()
    if not any(answers):
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check that `dask scheduler` runs there, and that this is "
            "the address that it prints, not that of its dashboard or of a worker."
        )


async def _is_scheduler(address: str) -> bool:
    from distributed import Security, rpc

    try:
        async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
            return "workers" in await asyncio.wait_for(server.identity(), _SECONDS_TO_ANSWER)
    except Exception:  # what answers in another protocol can cause any
        return False


def _wait_for_a_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_WORKERS)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler at {address} has no workers. Start some with: dask worker {address}"
        ) from None
