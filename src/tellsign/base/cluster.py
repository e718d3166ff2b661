"""Jobs on a Ray cluster. Workers only compute; the caller reads every input and writes every output."""

import logging
import socket
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import islice
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from tellsign.base import extras
from tellsign.base.errors import InputError, TargetError, TellsignError

Job = TypeVar("Job")
Result = TypeVar("Result")

_RETRIES = 3


@contextmanager
def connected(address: str | None) -> Iterator["Cluster | None"]:
    """The Ray cluster at `address`, for the length of a `with` block. None without an address."""
    if address is None:
        yield None
        return
    extras.require("ray", "Working on a cluster")
    import ray

    if ray.is_initialized():
        raise InputError("This process is connected to Ray already; call ray.shutdown() first.")
    _knock(address)
    try:
        with redirect_stdout(sys.stderr):  # Ray prints its notices, as of a dead worker, to stdout.
            _join(address)
            yield Cluster()
    except ConnectionError as error:
        raise TargetError(f"Cannot use the Ray cluster at {address}: {error}") from error
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    import ray

    try:
        with _nothing_uploaded():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (RuntimeError, ValueError, ray.exceptions.RayError) as error:
        # Ray refuses thus when its version or Python's differs from the cluster's, or a token is wrong.
        raise ConnectionError(" ".join(str(error).split())) from error


@contextmanager
def _nothing_uploaded() -> Iterator[None]:
    """Under `uv run`, Ray would copy the working folder to the cluster, with any prompts and keys in it.

    Ray reads the variable of this name only on import, which the caller's program may have done already.
    """
    from ray._private import ray_constants

    usual, ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV, False
    try:
        yield
    finally:
        ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = usual


def _knock(address: str) -> None:
    """Ray itself would try a dead address for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError:
        raise InputError("The address of a Ray cluster is HOST:PORT, as `ray start` prints it.") from None
    except OSError as error:
        raise TargetError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from error


class Cluster:
    """Spreads jobs over Ray actors, each of which sets itself up once."""

    def run(
        self,
        start: Callable[[], Callable[[Job], Result]],
        jobs: Iterable[tuple[int, Job]],
        *,
        cpus: int = 1,
        use_gpus: bool = False,
    ) -> Iterator[tuple[int, Result | TellsignError]]:
        """Numbered results as they end. Each actor calls `start` once, and again if Ray has to restart it.

        A job's own error is its result, as is the death of every worker that tried it. An error of `start`
        is raised. With `use_gpus`, a cluster that has any gets one actor a GPU.
        """
        import ray

        share, places = _share(cpus, use_gpus)
        actor = ray.remote(_Actor).options(max_restarts=-1, max_task_retries=_RETRIES, **share)
        shipped, waiting = ray.put(start), iter(jobs)
        running: dict[Any, tuple[int, Any]] = {}

        def hand_out(worker: Any) -> None:
            for number, job in islice(waiting, 1):
                worker = worker or actor.remote()
                running[worker.do.remote([shipped], job)] = number, worker

        for _ in range(places):
            hand_out(None)
        while running:
            (ended,), _ = ray.wait(list(running))
            number, worker = running.pop(ended)
            yield number, _outcome(ended)
            hand_out(worker)


def _share(cpus: int, use_gpus: bool) -> tuple[dict[str, int], int]:
    """What one actor reserves, and how many fit on the cluster."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    if use_gpus and gpus:
        return {"num_gpus": 1, "num_cpus": 0}, gpus
    cores = [int(node.get("CPU", 0)) for node in nodes]
    if not (cpus := min(cpus, max(cores))):
        raise InputError("The Ray cluster offers no CPU to work on.")
    return {"num_cpus": cpus}, sum(count // cpus for count in cores)


def _outcome(ended: Any) -> Any:
    import ray

    try:
        started, outcome = ray.get(ended)
    except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
        return TargetError(f"A Ray worker died each of the {1 + _RETRIES} times that it was given this work.")
    if not started:
        raise outcome
    return outcome


class _Actor(Generic[Job, Result]):
    """Errors travel as values, which Ray does not write to its logs."""

    def __init__(self) -> None:
        self._work: Callable[[Job], Result] | None = None

    def do(self, start: list[Any], job: Job) -> tuple[bool, Result | TellsignError]:
        """`start` is wrapped in a list, so that it is fetched only by an actor that needs it."""
        import ray

        try:
            self._work = self._work or ray.get(start[0])()
            return True, self._work(job)
        except TellsignError as error:
            return self._work is not None, error
