"""Run one job in this process: `python -m bench.child JOB_AS_JSON`. rpart.R is the R twin."""

import ctypes
import gc
import json
import sys
import time
from pathlib import Path
from typing import Any

from bench.contenders import CONTENDERS
from bench.jobs import Job
from bench.machine import proc_bytes, to_host
from bench.tables import Table

# gpucart needs enough rows to reach every compiled stage; peers only start their threads.
WARM_UP_ROWS = 50_000
PEER_WARM_UP_ROWS = 2_000


def reset_peak_memory() -> int:
    """Restart the kernel's high-water mark, and return the resident size it starts from."""
    gc.collect()
    # Pages that the warm-up freed but glibc kept would hide part of the fit's memory.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return proc_bytes("self/status", "VmRSS")


def memory_floors(model: Any, table: Table, classes: int) -> dict[str, float]:
    from bench import floors
    from bench.tuning import gpu_tuning

    nodes, subtree_rows = model.nodes(), gpu_tuning(table, classes).subtree_rows
    moved = floors.stage_bytes(nodes["n"], nodes["leaf"] == 0, table.X.shape[1], subtree_rows)
    bandwidth = floors.device_bandwidth()
    return {stage: count / bandwidth for stage, count in moved.items()}


def measure(job: Job) -> None:
    contender, folder = CONTENDERS[job.contender], Path(job.folder)
    assert contender.learner is not None
    learner, table = contender.learner(job), Table.load(folder)
    if contender.gpu:
        import cupy
    if contender.device_input:
        table = table.on_gpu()

    ours, predicting = contender.library == "gpucart", job.workload == "predict"
    sample = table.head(WARM_UP_ROWS if ours else PEER_WARM_UP_ROWS)
    model = learner.fit(table if predicting else sample)
    learner.predict(model, sample.X)

    def clock() -> float:
        if contender.gpu:
            cupy.cuda.Device().synchronize()
        return time.perf_counter()

    result: dict[str, Any] = {"times": []}
    resident = reset_peak_memory()
    for _ in range(job.repeats):
        output = None  # free the last repeat's outside the timer
        start = clock()
        output = learner.predict(model, table.X) if predicting else learner.fit(table)
        result["times"].append(clock() - start)
        # Only the first repeat counts: later ones add whatever the allocator has kept.
        result.setdefault("extra_bytes", max(proc_bytes("self/status", "VmHWM") - resident, 0))

    model = model if predicting else output
    result["leaves"] = int(learner.leaves(model))
    to_host(learner.predict(model, table.X)).tofile(folder / "predictions.f64")
    if ours and not predicting and (job.stages or contender.gpu):
        from gpucart.engine.timing import stage_times

        # A fit of its own, because timing the stages synchronises the device after each.
        with stage_times() as seconds:
            learner.fit(table)
        result["stages"] = dict(seconds)
        if contender.gpu and not job.folds:
            result["floors"] = memory_floors(model, table, job.classes)
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    measure(Job(**json.loads(sys.argv[1])))
