"""A cluster of processes on this machine."""

import logging
from typing import Any

import dask
from distributed import LocalCluster

# Dask's default makes glibc map every temporary array afresh, and the page faults cost a tenth of
# a fit's time.
_KEEP_FREED_MEMORY = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


def local_cluster(n_workers: int, n_threads: int, **options: Any) -> LocalCluster:
    """It listens on loopback only, and serves no dashboard."""
    with dask.config.set(_KEEP_FREED_MEMORY):
        return LocalCluster(
            n_workers=n_workers,
            threads_per_worker=n_threads,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,  # it logs errors as it closes; those of tasks are raised
            **options,
        )
