"""Read and override the sizes in an engine's `Tuning`. The tests use this too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any
from unittest import mock

from bench.tables import Table


@contextmanager
def tuned(device: str, **sizes: int | Callable[[int], int]) -> Iterator[None]:
    """Override some of the sizes, with numbers or with functions of the rows."""
    module = import_module(f"gpucart.engine.{device}.engine")
    default = module.default_tuning

    def tuning(sample: Any, *more: Any) -> Any:
        chosen = {k: v(len(sample.X)) if callable(v) else v for k, v in sizes.items()}
        if "subtree_rows" in chosen:
            chosen.setdefault("drawn_subtree_rows", 0)
        return replace(default(sample, *more), **chosen)

    with mock.patch.object(module, "default_tuning", tuning):
        yield


def gpu_tuning(table: Table, classes: int) -> Any:
    """What the CUDA engine chooses for a table of numbers."""
    from gpucart.engine.cuda.engine import CudaEngine
    from gpucart.targets import TARGETS
    from gpucart.targets.reading import read_training

    target = TARGETS["classes" if classes else "squared"]
    sample, _ = read_training(table.X, table.y, table.weights, None, target)
    engine = CudaEngine(None)
    with engine.running():
        return engine.stages(sample.moved(engine.place)).tuning
