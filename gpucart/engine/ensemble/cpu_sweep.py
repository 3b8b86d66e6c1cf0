"""Score with many small trees, by trying every split on a vector of rows. See `tree/sweep.py`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpucart.compiling import inlined, intrinsic, kernel
from gpucart.engine.cpu.common import Matrix, value_at
from gpucart.engine.cpu.machine import count_below, pointer
from gpucart.engine.cpu.threads import claim
from gpucart.tree.sweep import HIGHEST_CODE, RUNG, TRIAL, Sweep

LANES = 128  # LLVM spreads them over as many registers as the CPU needs
_OFFSETS = {name: place[1] for name, place in (TRIAL.fields or {}).items()}
_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)


@intrinsic
def _find_labels(_: Any, trials: Any, count: Any, codes: Any, labels: Any) -> Any:
    """Make one tree's trials for LANES rows, whose labels stay in registers until the end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(_I16, LANES)
        held = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, args[1]) as loop:

            def field(name: str, kind: Any) -> Any:
                offset = builder.mul(loop.index, _I64(TRIAL.itemsize))
                offset = builder.add(offset, _I64(_OFFSETS[name]))
                return builder.load(
                    cgutils.pointer_add(builder, args[0], offset, kind.as_pointer())
                )

            def spread(name: str) -> Any:
                single = builder.insert_element(vector(None), field(name, _I16), _I32(0))
                return builder.shuffle_vector(single, single, ir.VectorType(_I32, LANES)(None))

            place = builder.gep(
                builder.bitcast(args[2], vector.as_pointer()), [field("code", _I32)]
            )
            code, label = builder.load(place, align=2), builder.load(held)
            is_above = builder.icmp_signed(">", builder.and_(code, spread("mask")), spread("above"))
            moves = builder.and_(is_above, builder.icmp_signed("==", label, spread("label")))
            builder.store(builder.select(moves, spread("right"), label), held)
        builder.store(builder.load(held), builder.bitcast(args[3], vector.as_pointer()), align=2)
        return context.get_dummy_value()

    return types.void(trials, types.int64, codes, labels), generate


@inlined
def _encode(
    sweep: Sweep, coding: np.void, values: Any, count: int, places: Any, codes: Any
) -> None:
    size = coding["n_levels"]
    if size:
        for i in range(count):
            places[i] = np.int64(values[i] if values[i] < size else size)
        for code in range(coding["n_codes"]):
            table = pointer(sweep.tables, coding["start"] + code * (size + 1))
            for i in range(count):
                codes[code * LANES + i] = table[places[i]]
        return
    cuts = pointer(sweep.cuts, coding["start"])
    for i in range(count):
        places[i] = 0
    for height in range(coding["n_rungs"], 0, -1):
        for i in range(count):
            value = values[i] if values[i] == values[i] else 0.0
            places[i] = RUNG * places[i] + count_below(pointer(cuts, RUNG * places[i]), value)
        cuts = pointer(cuts, RUNG * ((coding["n_cuts"] >> 4 * height) + 1))
    for i in range(count):
        is_gap = np.isnan(values[i])
        codes[i] = 0 if is_gap else places[i] + 1
        codes[LANES + i] = HIGHEST_CODE if is_gap else places[i] + 1


@kernel
def sweep_rows(
    queue: np.ndarray, sweep: Sweep, X: Matrix, rows: np.ndarray, n_rows: int, scores: np.ndarray
) -> None:
    """A task is LANES of the given rows, or of all rows if none are given."""
    (n_outputs, width), starts = scores.shape, sweep.starts
    floats, numbers = np.empty((1 + n_outputs) * LANES), np.empty(2 * LANES, np.int64)
    shorts = np.empty((1 + sweep.n_codes) * LANES, np.int16)
    for task in claim(queue, -(-n_rows // LANES)):
        values, totals = pointer(floats, 0), pointer(floats, LANES)
        row_of, places = pointer(numbers, 0), pointer(numbers, LANES)
        labels, codes = pointer(shorts, 0), pointer(shorts, LANES)
        first, count, n_coded = task * LANES, min(LANES, n_rows - task * LANES), 0
        for i in range(count):
            row_of[i] = pointer(rows, first)[i] if len(rows) else first + i
            for output in range(n_outputs):
                totals[output * LANES + i] = pointer(scores, output * width)[row_of[i]]
        for column in range(len(sweep.codings)):
            coding = sweep.codings[column]
            for i in range(count):
                values[i] = value_at(X, row_of[i], coding["feature"])
            _encode(sweep, coding, values, count, places, pointer(codes, n_coded * LANES))
            n_coded += coding["n_codes"]
        for tree in range(len(starts) - 1):
            trials, n_trials = pointer(sweep.trials, starts[tree]), starts[tree + 1] - starts[tree]
            _find_labels(trials, n_trials, codes, labels)
            amounts = pointer(sweep.amounts, starts[tree] + tree)
            total = pointer(totals, sweep.outputs[tree] * LANES)
            for i in range(count):
                total[i] += amounts[labels[i]]
        for i in range(count):
            for output in range(n_outputs):
                pointer(scores, output * width)[row_of[i]] = totals[output * LANES + i]
