"""A cluster of processes on this machine."""

import logging
from typing import Any

import dask
from distributed import LocalCluster

# Dask's own setting makes glibc map every temporary array afresh, and the page faults cost about a
# tenth of a fit's time. Large arrays must still go back to the system, or a worker would look full.
_MALLOC = {
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 4 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 16 << 20,
}


def local_cluster(
    n_workers: int, n_threads: int, processes: bool = True, **options: Any
) -> LocalCluster:
    """It listens on loopback only, and serves no dashboard."""
    with dask.config.set(_MALLOC):
        return LocalCluster(
            n_workers=n_workers,
            threads_per_worker=n_threads,
            processes=processes,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,  # it logs errors as it closes; those of tasks are raised
            **options,
        )
