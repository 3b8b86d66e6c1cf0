"""What a fit asks of the GPU, counted in the emulator: python -m tests.gpu_traffic [ROWS]"""

import sys
from collections import Counter
from unittest import mock

import numpy as np

from tests import emulator
from tests.support.engines import tuned
from tests.support.tables import friedman

# These touch only the host's description of an array.
_FREE = {"__len__", "empty", "reshape", "ravel", "view", "__init__", "<lambda>", "__call__"}
BARE = {"max_surrogates": 0, "max_competitors": 0}


def traffic(depth, weights=None, **settings):
    """For a regression tree whose nodes are all large."""
    from gpucart import CARTRegressor

    tree = CARTRegressor(device="cuda", cv=None, max_depth=depth, **settings)
    with tuned("cuda", subtree_rows=16):
        return traffic_of(tree, 20_000, weights)


def per_round(depth, n_rows, **settings):
    """The second round of boosting."""
    from gpucart import BoostingRegressor

    one, two = (
        traffic_of(
            BoostingRegressor(device="cuda", n_estimators=n, max_depth=depth, **settings), n_rows
        )
        for n in (1, 2)
    )
    return two - one


def traffic_of(model, n_rows, weights=None):
    calls = Counter()

    def count(frame, event, result):
        inside = event == "return" and "emulator" in frame.f_code.co_filename
        if not (inside and frame.f_back.f_globals["__name__"].startswith("gpucart.")):
            return
        name = frame.f_code.co_name
        if name == "asarray":
            calls["uploads"] += 1
        elif name == "__getitem__":
            calls["CuPy operations"] += _is_device_index(frame.f_locals["key"])
        elif hasattr(result, "__cuda_array_interface__") or name == "__setitem__":
            calls["CuPy operations"] += name not in _FREE

    X, y = friedman(n_rows)
    emulator.counters.reset()
    with emulator.configure(check_races=False):
        sys.setprofile(count)
        try:
            model.fit(X, y, weights)
        finally:
            sys.setprofile(None)
    counters = emulator.counters
    return calls + Counter(
        {
            "kernel launches": counters.launches.total(),
            "waits": counters.synchronisations,
            "bytes up": counters.bytes_uploaded,
            "bytes down": counters.bytes_downloaded,
        }
    )


def _is_device_index(key):
    parts = key if isinstance(key, tuple) else (key,)
    return any(hasattr(part, "__cuda_array_interface__") for part in parts)


def per_level(**settings):
    """The fifth level, which has 16 nodes to split and 32 to measure."""
    return traffic(5, **settings) - traffic(4, **settings)


def sorted_cells(n_rows, depth, noise=False, **settings):
    """For one tree on 28 columns, on an H100."""
    from gpucart import CARTRegressor
    from gpucart.engine.cuda.stages import CudaStages

    X, y = friedman(n_rows, 28)
    y = np.random.default_rng(1).normal(size=n_rows) if noise else y
    cells, gather = [], CudaStages.gather

    def counting(stages, batch, survivors):
        cells.append(survivors.n_cells)
        return gather(stages, batch, survivors)

    with (
        mock.patch.object(CudaStages, "gather", counting),
        emulator.configure(check_races=False, gpu=emulator.H100, free_memory=12 << 30),
    ):
        CARTRegressor(device="cuda", cv=None, max_depth=depth, **settings).fit(X, y)
    return sum(cells)


def _listed(counts):
    return ", ".join(f"{n:,} {what}" for what, n in counts.items())


if __name__ == "__main__":
    emulator.install()
    for title, exact in (("exact", True), ("binned", False)):
        print(
            f"a round of {title} boosting at depth 6: {_listed(per_round(6, 50_000, exact=exact))}"
        )
    trees = {"bare": BARE, "default surrogates and competitors": {}}
    for title, settings in trees.items():
        print(f"{title}: {_listed(per_level(**settings))}")
    for n_rows in map(int, sys.argv[1:]):
        for title, settings in (trees | {"bare, on noise": BARE | {"noise": True}}).items():
            print(f"{title}: {sorted_cells(n_rows, 8, **settings):,} cells sorted to depth 8")
