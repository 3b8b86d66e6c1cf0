"""A small table through every kernel, compared with the NumPy engine bit for bit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpucart.engine.arithmetic import (
    ALWAYS_LEARN,
    ENTROPY,
    FOLLOW_SURROGATES,
    GINI,
    LEARN_IF_BETTER,
    SQUARED_ERROR,
    TWOING,
)
from gpucart.engine.base import Engine, Grower, Job, Recipe
from gpucart.engine.binned import cutting_edges
from gpucart.engine.cuda.engine import CudaEngine
from gpucart.engine.cuda.stages import CudaStages
from gpucart.engine.reference.engine import NumpyEngine
from gpucart.engine.staged.binning import choose_edges
from gpucart.engine.staged.growth import StagedGrower
from gpucart.engine.staged.stages import N_BINS
from gpucart.table.arrays import Array, to_host
from gpucart.table.predictors import incomplete_columns
from gpucart.table.sample import Sample
from gpucart.tree.packed import STEP, Packed
from gpucart.tree.records import ABOVE, BELOW, LEFT, SUBSET, UNDECIDED, cut_out, encode_subset
from gpucart.tree.tour import tour_of

_ROWS, _CLASSES = 700, 3  # more rows than bins, so that some cuts lie inside a bin
_LEVELS = np.array([0, 0, 0, 0, 6, 400], np.int64)  # the last has more levels than bins
# The first levels count as large nodes, and their bins get finer bounds.
_SMALL_SIZES = {"subtree_rows": 128, "tile_rows": 300, "refined_rows": 1}
# With little memory, few warps take the subtrees in turn.
_FOREST_SIZES = _SMALL_SIZES | {"histogram_bytes": 1 << 16}
# A large table's launches: full blocks, whole groups of columns, and long subtrees.
_LARGE_SHAPE, _LARGE_SIZES = (2600, 28), {"subtree_rows": 1024, "tile_rows": 2048}
_LARGE_BINS = 12  # so few that a bin's rows need several warps

Results = Iterator[tuple[str, Array]]


class Case(NamedTuple):
    criterion: int
    weighted: bool
    dtype: type
    is_forest: bool
    gap_rule: int = FOLLOW_SURROGATES  # the others come with charges for noise
    is_large: bool = False
    constraints: tuple[int, ...] = ()


# The kernels have loops of their own for the common criteria, with weights and without.
CASES = (
    Case(SQUARED_ERROR, weighted=False, dtype=np.float32, is_forest=False),
    Case(GINI, weighted=False, dtype=np.float64, is_forest=False, gap_rule=LEARN_IF_BETTER),
    Case(ENTROPY, weighted=True, dtype=np.float32, is_forest=False),
    Case(SQUARED_ERROR, weighted=True, dtype=np.float32, is_forest=True, gap_rule=ALWAYS_LEARN),
    Case(SQUARED_ERROR, weighted=False, dtype=np.float32, is_forest=False, is_large=True),
    Case(SQUARED_ERROR, True, np.float64, False, LEARN_IF_BETTER, constraints=(-1, 0, 1, -1, 0, 0)),
)


def find_difference(index: int, cases: Iterable[Case] = CASES) -> str | None:
    """The first number on which this GPU and the NumPy engine disagree, in words."""
    gpu, reference = CudaEngine(index), NumpyEngine()
    with gpu.running():
        for number, case in enumerate(cases, 1):
            sample = _sample(case)
            placed = sample.moved(gpu.place)
            sizes, edges = _FOREST_SIZES if case.is_forest else _SMALL_SIZES, None
            if case.is_large:
                sizes, edges = _LARGE_SIZES, choose_edges(sample.X, sample.n_levels, _LARGE_BINS)
            tuning = replace(gpu.stages(placed).tuning, **sizes)
            grower = StagedGrower(CudaStages(placed, gpu.threads, tuning, edges), placed)
            # In step, so that a wrong tree is reported before any row is sent down it.
            for (what, found), (_, expected) in zip(
                _results(gpu, grower, placed, case),
                _results(reference, reference.grower(sample), sample, case),
                strict=True,
            ):
                if difference := _describe(to_host(found), expected):
                    return f"case {number}, {what}{difference}"
    return None


def _sample(case: Case) -> Sample:
    rng = np.random.default_rng(0)
    n_rows, n_columns = _LARGE_SHAPE if case.is_large else (_ROWS, len(_LEVELS))
    X, n_levels = rng.random((n_rows, n_columns)), np.pad(_LEVELS, (0, n_columns - len(_LEVELS)))
    if case.is_large:
        n_levels[5] = 40  # so that all columns have histograms of one size
    X[:, 1] += 3 * X[:, 0]  # a surrogate
    y = 9 * X[:, 0] * X[:, 2] + 3 * X[:, 3] + 2 * (X[:, 4] > 0.5) + rng.random(n_rows)
    X[:, 3] = (X[:, 3] - 0.5) * 2.0**-140  # subnormal as float32, which a GPU may take for zero
    X[:, 4:6] = np.floor(X[:, 4:6] * n_levels[4:6])
    X[::7, 0] = X[::9, 4] = np.nan
    y[::7] += 3  # so a gap says something
    # The sums of two classes lie in registers, and those of five in memory.
    n_classes = {GINI: 2, ENTROPY: 5, TWOING: 5}.get(case.criterion, 0)
    y = np.minimum(y * n_classes // 12, n_classes - 1) if n_classes else y
    w = 0.1 + rng.random(n_rows) if case.weighted else None
    return Sample(X.astype(case.dtype), y, w, None, n_classes, n_levels, incomplete_columns(X))


def _results(engine: Engine, grower: Grower, sample: Sample, case: Case) -> Results:
    yield "columns with gaps", incomplete_columns(sample.X)
    rows = np.arange(len(sample.X), dtype=np.int32)
    depth, min_split = (20, 200) if case.is_large else (6, 10)
    recipe = Recipe(
        case.criterion, depth, min_split, 2, 2, 2, level_penalty=1.0, gap_rule=case.gap_rule
    )
    if case.gap_rule != FOLLOW_SURROGATES:
        recipe = recipe._replace(level_charge=0.5, free_degrees=2.0, side_charge=1.0)
    everywhere = np.ones(len(sample.n_levels), bool)
    jobs = [Job(recipe, None, sample.y, sample.w, 1.0 * everywhere, everywhere, np.empty(0))]
    jobs = [replace(jobs[0], constraints=case.constraints)]
    if case.is_forest:
        drawing = replace(jobs[0], recipe=recipe._replace(max_features=3))
        jobs = [replace(drawing, rows=rows[rows % 4 != seed], seed=seed) for seed in (1, 2)]
    for grown in grower.grow_all(jobs):
        tree = cut_out(grown, slice(None))  # puts the rules and levels in one order
        for part in ("nodes", "class_weight", "rules", "levels"):
            yield part, getattr(tree, part)
        yield "leaves", (leaves := engine.route(tree, sample.X))
        yield "losses", engine.node_losses(tree, leaves, sample, rows, 1.0, SQUARED_ERROR)
    if case.is_forest:
        yield from _ensemble_results(engine, sample.X)
    if case.criterion == SQUARED_ERROR and (case.is_large or case.constraints):
        yield from _binned_results(engine, sample, jobs[0])


def _binned_results(engine: Engine, sample: Sample, job: Job) -> Results:
    sample = replace(sample, n_levels=sample.n_levels * (sample.n_levels < N_BINS))
    job = replace(
        job,
        recipe=Recipe(
            SQUARED_ERROR, 3, 10, 2, max_features=4, gap_rule=LEARN_IF_BETTER, side_charge=1.0
        ),
    )
    numbers = engine.place(np.arange(len(sample.X), dtype=np.int32) - 9)
    yield "tosses", (drawn := engine.loops.toss(1, numbers, 2**50))
    grower = engine.binned_grower(sample, cutting_edges(sample, None), job)
    tree, leaves = grower.grow(sample.y, drawn, 1)
    yield "binned nodes", cut_out(tree, slice(None)).nodes
    yield "binned leaves", leaves


def _ensemble_results(engine: Engine, X: Array) -> Results:
    loops, scores = engine.loops, engine.place(np.zeros((_CLASSES, _ROWS)))
    loops.add_trees(_packed_tree(), X, None, scores)
    yield "scores", scores
    contributions = engine.place(np.zeros(X.shape[::-1]))
    loops.add_contributions(tour_of(_packed_tree(), 0), X, contributions)
    yield "contributions", contributions
    shares, losses = loops.softmax(scores, engine.place(np.arange(_ROWS) % float(_CLASSES)))
    yield "probabilities", shares
    yield "log losses", losses
    groups = engine.place(np.arange(_ROWS, dtype=np.int32) % 5)
    yield "group sums", loops.group_sums(groups, 5, losses, _ROWS)


def _packed_tree() -> Packed:
    """A cut with a surrogate, and a subset on its right. The first leaf has two entries."""
    steps = [(0.5, 0, ~0, 2, BELOW, UNDECIDED), (2, 1, ~0, 2, ABOVE, LEFT)]
    steps += [(0, 4, ~2, ~3, SUBSET, LEFT)]
    amounts, outputs = np.array([0.3, -1.7, 2.9, 0.1]), np.array([~0, 1, 2, 0], np.int32)
    starts = np.array([[0, 0], [len(steps), len(amounts)]], np.int64)
    levels = encode_subset(np.arange(5), np.arange(5) % 2)
    return Packed(starts, np.array(steps, STEP), amounts, outputs, levels, np.array([3.0, 3, 1, 7]))


def _describe(found: np.ndarray, expected: np.ndarray) -> str | None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f": shape {found.shape}, not {expected.shape}"
    if found.tobytes() == expected.tobytes():
        return None
    at = next(i for i in np.ndindex(found.shape) if found[i].tobytes() != expected[i].tobytes())
    return f"{list(at)}: {found[at].item()}, not {expected[at].item()}"
