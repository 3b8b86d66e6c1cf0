"""The workers of one fit, and the only calls to Dask's client."""

import os
from collections import Counter, deque
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client, Future, KilledWorker, get_client, wait

from gpucart.cluster import traffic
from gpucart.engine.choice import choose_engine
from gpucart.engine.cpu.engine import CpuEngine
from gpucart.errors import DeviceError, InputError
from gpucart.table.arrays import Array

PATIENCE_SECONDS = 60.0  # with a cluster that has no workers, or a paused one
_LOOKS = 60  # at it in that time


@dataclass(frozen=True)
class Worker:
    """Where it is, and how it computes."""

    address: str
    device: str
    n_threads: int
    turn: int  # among the workers that see the same GPUs

    def engine(self, X: Array) -> Any:
        """The CPU or the CUDA engine."""
        return choose_engine(self.device, self.n_threads, X, np.inf, True, self.turn)


class ClientEngine(CpuEngine):
    """For what the client computes itself. Its name is the one that a model records."""

    name = "dask"


def current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise InputError(
            "fitting a Dask collection needs a cluster; start a distributed.Client first"
        ) from None


class WorkerPool:
    def __init__(self, client: Client, device: str, n_jobs: int | None) -> None:
        self._client = client
        try:
            client.wait_for_workers(1, PATIENCE_SECONDS)
        except TimeoutError:
            raise DeviceError("the cluster has no workers") from None
        workers = self._described()
        self._addresses = set(workers)
        self.memory = min(worker["memory_limit"] or np.inf for worker in workers.values())
        visible = [self.submit(address, os.getenv, "CUDA_VISIBLE_DEVICES") for address in workers]
        self.workers, turns = [], Counter[object]()
        for (address, worker), gpus in zip(workers.items(), self.gather(visible), strict=True):
            n_threads = n_jobs if n_jobs and n_jobs > 0 else worker["nthreads"]
            self.workers.append(Worker(address, device, n_threads, turns[worker["host"], gpus]))
            turns[worker["host"], gpus] += 1

    def _described(self) -> dict[str, Any]:
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])

    def submit(self, address: str, function: Any, *args: Any) -> Future:
        """On that worker, or on any other once it is gone."""
        traffic.count("requests", args)
        where = {"workers": [address], "allow_other_workers": True}
        return self._client.submit(function, *args, pure=False, **where)

    def share(self, value: Any) -> Future:
        """Send once what many tasks need. Unlike a scattered value, it outlives the workers."""
        traffic.count("requests", value)
        return self._client.submit(_unwrap, _Opaque(value), pure=False)

    def start(self, lazy: list[Any]) -> list[Future]:
        return self._client.compute(lazy, optimize_graph=False)

    def holders(self, futures: list[Future]) -> list[set[str]]:
        held = self._client.who_has(futures)
        return [set(held.get(future.key, ())) for future in futures]

    def gather(self, futures: list[Future], kind: str = "other") -> list[Any]:
        """`kind` names the results for `traffic`."""
        try:
            self._wait(futures)
            results = self._client.gather(futures)
        except KilledWorker as error:
            raise DeviceError(
                "workers died again and again on the same task; they may need more memory"
            ) from error
        except CancelledError as error:
            raise DeviceError(
                "the cluster closed, or lost data that was scattered and cannot be made again"
            ) from error
        traffic.count(kind, results)
        return results

    def _wait(self, futures: list[Future]) -> None:
        """Dask would wait for ever for a worker to appear, or to find memory."""
        faults: deque[str | None] = deque(maxlen=_LOOKS)
        while not (len(faults) == _LOOKS and all(faults)):
            try:
                wait(futures, PATIENCE_SECONDS / _LOOKS)
                return
            except TimeoutError:
                workers = self._described()
            fault = _fault(workers)
            if self._addresses - workers.keys():
                try:
                    self._client.run_on_scheduler(_adopt_orphans)
                except Exception as error:  # another Dask may differ inside, and may not need it
                    fault = fault or f"a worker was lost, and its tasks cannot be moved ({error!r})"
            faults.append(fault)
        raise DeviceError(faults[-1])


def _fault(workers: dict[str, Any]) -> str | None:
    for address, worker in workers.items():
        if worker["status"] == "paused":
            return f"the worker at {address} is out of memory; add workers or memory"
    return None if workers else "the cluster has no workers left"


def _adopt_orphans(dask_scheduler: Any) -> None:
    """Dask forgets that a lost worker's task may run elsewhere, if no worker ran at that moment."""
    orphans = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    if dask_scheduler.running:
        dask_scheduler.transitions(dict.fromkeys(orphans, "processing"), "gpucart-orphans")


@dataclass(frozen=True)
class _Opaque:
    """Keeps Dask from searching a value for futures."""

    value: Any


def _unwrap(opaque: _Opaque) -> Any:
    return opaque.value
