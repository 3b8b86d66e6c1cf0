"""The histograms, bounds and scan of the fast engines, each by itself, against trying every cut."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import xlogy

from gpucart.engine.arithmetic import (
    ENTROPY,
    GAPS_LEFT,
    GAPS_LEFT_OUT,
    GAPS_RIGHT,
    GINI,
    LEARN_IF_BETTER,
    POISSON,
    SQUARED_ERROR,
    unscaled_gain,
)
from gpucart.engine.base import Recipe
from gpucart.engine.choice import choose_engine
from gpucart.engine.cpu.common import Rows
from gpucart.engine.cpu.presort import presort
from gpucart.engine.cpu.ranking import NONE_RANKED, rank_table
from gpucart.engine.cpu.subtree_space import make_space
from gpucart.engine.staged.binning import choose_edges
from gpucart.engine.staged.facts import measure
from gpucart.engine.staged.stages import (
    LAST_BIN,
    MISSING_BIN,
    N_BINS,
    Batch,
    histogram_shape,
    make_positions,
    make_tiles,
)
from gpucart.engine.threads import Threads
from gpucart.table.arrays import to_host
from tests.support.growing import job_of, sample_of

N_ROWS, MIN_LEAF = 3000, 7
CASES = {
    "squared": (SQUARED_ERROR, 0, False),
    "weighted": (SQUARED_ERROR, 0, True),
    "poisson": (POISSON, 0, True),
    "gini": (GINI, 2, False),
    "entropy": (ENTROPY, 4, True),
}
PLACEMENTS = [GAPS_LEFT_OUT, GAPS_RIGHT, GAPS_LEFT]


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.param


@pytest.fixture(params=CASES)
def root(request, device):
    """An engine's stages, ready to search the root. Each column has gaps."""
    (criterion, n_classes, weighted), rng = CASES[request.param], np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 4))
    X[:, 2], gaps = np.round(X[:, 2], 1), rng.random(X.shape) < 0.1
    y = np.exp(np.sign(X[:, 0] - 0.3) + gaps[:, 3] + rng.normal(size=N_ROWS) / 2)
    y = y.argsort().argsort() * n_classes // N_ROWS if n_classes else y
    w = rng.uniform(0.1, 5, N_ROWS) if weighted else None
    sample = sample_of(np.where(gaps, np.nan, X), y, w, n_classes)
    recipe = Recipe(criterion, 1, 2, MIN_LEAF, gap_rule=LEARN_IF_BETTER)
    engine, edges = choose_engine(device, 2, X, 0, True), choose_edges(X, sample.n_levels)
    with engine.running():
        placed = sample.moved(engine.place)
        job = job_of(placed, recipe)
        stages = engine.stages(placed, edges).load([job])
        facts = measure(stages, job, n_classes, np.array([0]), np.array([N_ROWS])).facts
        batch = Batch(
            recipe=recipe,
            tiles=stages.upload(make_tiles(facts, 1100)[0]),
            facts=stages.upload(facts),
            floors=stages.xp.full((1, 4), -1.0),
            searched=None,
            n_nodes=1,
            most_rows=N_ROWS,
            n_sums=max(1, n_classes),
            cell=histogram_shape(n_classes, weighted),
            first_column=0,
            n_columns=4,
            n_bins=N_BINS,
        )
        scales = facts["weight_scale"][0], facts["amount_scale"][0]
        yield SimpleNamespace(
            stages=stages,
            batch=batch,
            sample=sample,
            facts=facts[0],
            w=np.ones(N_ROWS) if w is None else w,
            bins=[
                np.minimum(upper.searchsorted(x), MISSING_BIN)
                for upper, x in zip(edges.upper, sample.X.T, strict=True)
            ],
            unscaled=lambda gain: unscaled_gain(criterion, to_host(gain), *scales),
        )


def test_spare_edges_give_more_values_a_bin_to_themselves():
    rng = np.random.default_rng(0)
    X = np.floor(rng.exponential([8, 3000, 1], (20_000, 3)))
    X[:5000, 2], X[5000:9000, 2] = np.inf, -np.inf
    edges = choose_edges(X, np.zeros(3, np.int64), len(X))
    for x, upper, single in zip(X.T, *edges, strict=True):
        assert (upper[:-1] <= upper[1:]).all()
        bins = upper.searchsorted(x)
        assert (x == upper[bins])[single[bins]].all()
    # Of the values to 26, the last few are too rare to fill two bins, but each ends one.
    assert edges.single[0, edges.upper[0].searchsorted(np.arange(27))].all()


def every_cut(root, column, placement):
    """Each allowed cut's gain, the value below it, its bin, and whether it ends that bin."""
    x, y, criterion = root.sample.X[:, column], root.sample.y, root.batch.recipe.criterion
    z = y[:, None] == np.unique(y) if root.sample.n_classes else y[:, None]
    sums = np.column_stack([np.ones(N_ROWS), root.w, root.w[:, None] * z])
    gaps, values = np.isnan(x), np.unique(x[~np.isnan(x)])
    left = ((x <= values[:, None]) | (gaps & (placement == GAPS_LEFT))) @ sums
    whole = (~gaps | (placement != GAPS_LEFT_OUT)) @ sums
    allowed = np.minimum(left[:, 0], whole[0] - left[:, 0]) >= MIN_LEAF

    def fit(side):
        means = side[..., 2:] / side[..., 1:2]
        if criterion in (SQUARED_ERROR, GINI):
            return (side[..., 2:] * means).sum(axis=-1)
        return xlogy(side[..., 2:], means.clip(0)).sum(axis=-1) * (1 + (criterion == POISSON))

    bins = root.bins[column][np.argsort(x)][np.searchsorted(np.sort(x), values)]
    gains = fit(left[allowed]) + fit((whole - left[allowed]).clip(1e-300)) - fit(whole)
    return gains, values[allowed], bins[allowed], np.diff(bins, append=N_BINS)[allowed] > 0


def test_histograms_hold_each_bins_sums(root):
    histograms = to_host(root.stages.histograms(root.batch))[0, :, :N_BINS]
    y, facts, n_classes = root.sample.y, root.facts, root.sample.n_classes
    weights = np.ceil(root.w * facts["weight_scale"]).astype(np.int64)
    amounts = np.rint(root.w * (y - facts["centre"]) * facts["amount_scale"]).astype(np.int64)
    bands = y.astype(int) if n_classes else 1 * (y > np.average(y, weights=root.w))
    fields = [np.ones_like(weights), weights] if n_classes else [weights > 0, amounts, weights]
    for found, bins in zip(histograms, root.bins, strict=True):
        expected = np.zeros_like(found)
        np.add.at(expected, (bins, bands), np.column_stack(fields[: found.shape[-1]]))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_no_cut_gains_more_than_its_bins_bound(root, placement):
    batch = replace(root.batch, placement=placement)
    bounds = root.stages.bounds(batch, root.stages.histograms(batch))
    highest, floors = root.unscaled(bounds.highest).reshape(4, -1), root.unscaled(batch.floors)[0]
    for column in range(4):
        gains, _, bins, ends_bin = every_cut(root, column, placement)
        # A bin of one value may be given up once its cut is known to lie below the floor.
        bound = np.where(highest[column] < 0, floors[column], highest[column])
        assert (gains <= bound[bins] + 1e-9).all()
        assert floors[column] == pytest.approx(gains[ends_bin].max())
    assert (highest[0] >= floors[0]).sum() < 20  # where there is a signal, they are of use


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_the_scan_finds_each_columns_best_cut(root, placement):
    stages, batch = root.stages, replace(root.batch, placement=placement)
    bounds = stages.bounds(batch, stages.histograms(batch))
    survivors = stages.survivors(bounds, batch.floors.copy())
    cuts = stages.scan(batch, bounds, survivors, stages.gather(batch, survivors))
    assert sorted(cuts[:, 4] // N_BINS) == [0, 1, 2, 3]
    for gain, _, lower, _, slot in cuts:
        column, found_bin = divmod(int(slot), N_BINS)
        gains, values, bins, ends_bin = every_cut(root, column, placement)
        best = gains.argmax()
        assert root.unscaled(np.array(gain)) == pytest.approx(gains[best])
        assert lower == values[best] or (lower == np.inf and ends_bin[best])
        parts_off_gaps = values[best] == np.nanmax(root.sample.X[:, column])
        assert found_bin == (LAST_BIN if parts_off_gaps else bins[best])


def test_counting_sorts_as_comparing_does():
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(9000, 5)) * [0, 1, 30, 1e3, 1e9])
    X[rng.random(X.shape) < [0.5, 0, 0.1, 0, 0]], X[::50, 1] = np.nan, -np.inf
    ranked = rank_table(X, Threads(1))
    assert ranked.columns.tolist() == [0, 1, 2, 3]
    sample = sample_of(X, X[:, 4])
    job = job_of(sample, Recipe(SQUARED_ERROR, 5, 2, 1))
    view = Rows(*make_positions(np, 0, False), False, False, 0)
    for n in (1, 40, 5000):
        rows, lists = rng.permutation(len(X))[:n].astype(np.int32), []
        for given in (ranked, NONE_RANKED):
            space = make_space(sample, job, view, n)._replace(rows_per_value=n + 1)  # no tallies
            presort(X, given, rows, space)
            lists.append([space.order[0, :, :n].tolist(), space.ranks[:, :n].tolist()])
        assert lists[0] == lists[1]
