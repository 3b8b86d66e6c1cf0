"""Score rows with all of an ensemble's trees, or round by round."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.choice import ADDING_TREES, check_device, choose_engine, routing_work
from gpucart.ensemble.model import Ensemble
from gpucart.model.scoring import PREDICTION, probability_names
from gpucart.table.arrays import Array, device_of, namespace, to_host
from gpucart.table.levels import OnUnseen
from gpucart.table.predictors import incomplete_columns, read_predictors
from gpucart.text import listed

_MAX_NAMES = 5


def first_scores(engine: Engine, by_output: np.ndarray, X: Array) -> Array:
    scores = namespace(X).empty((len(by_output), len(X)))
    scores[:] = engine.place(by_output)[:, None]
    return scores


def estimates_on(ensemble: Ensemble, engine: Engine, X: Array, rows: np.ndarray) -> np.ndarray:
    """For some rows of a table that lies with a running engine."""
    scores, chosen = first_scores(engine, ensemble.first_scores, X), engine.place(rows)
    engine.loops.add_trees(ensemble.trees, X, chosen, scores)
    scores = namespace(scores).ascontiguousarray(scores[:, chosen])
    return _estimates(ensemble, engine, scores, ensemble.n_rounds)


class EnsembleScorer:
    """Scores one table, or the batches of one file. Results are on the host, (outputs, rows)."""

    def __init__(
        self, ensemble: Ensemble, device: str, n_jobs: int | None, on_unseen: OnUnseen | None = None
    ) -> None:
        self._ensemble, self._device, self._n_jobs = ensemble, check_device(device), n_jobs
        self._on_unseen, self._unnoted, self._work = on_unseen, ensemble.unguarded.copy(), 0.0

    def __call__(self, X: Any) -> dict[str, np.ndarray]:
        """The columns that `gpucart score` adds."""
        estimates, ensemble = next(self.stages(X)), self._ensemble
        shares = zip(probability_names(ensemble.schema.classes), estimates, strict=False)
        return {PREDICTION: ensemble.labelled(estimates), **dict(shares)}

    def stages(
        self, X: Any, rounds: Iterable[int] | None = None, as_scores: bool = False
    ) -> Iterator[np.ndarray]:
        """The estimates after each of these ascending numbers of rounds, or after the last."""
        ensemble, trees, device = self._ensemble, self._ensemble.trees, self._device
        with device_of(X):
            X, _ = read_predictors(X, ensemble.schema.columns, on_unseen=self._on_unseen)
            self._note_unguarded(X)
        has_begun = self._work > 0
        self._work += len(trees) * routing_work(X, (len(trees.amounts) // len(trees)).bit_length())
        scores, done = None, 0
        for count in rounds or [ensemble.n_rounds]:
            # An engine runs for one stage only, so that nothing is held while the caller works.
            engine = choose_engine(
                device,
                self._n_jobs,
                X,
                self._work,
                may_copy=True,
                kernel=ADDING_TREES,
                has_begun=has_begun,
            )
            device, stop = engine.name, count * ensemble.trees_per_round
            with engine.running():
                if scores is None:
                    X = engine.place(X)
                    scores = first_scores(engine, ensemble.first_scores, X)
                engine.loops.add_trees(trees.part(done, stop), X, None, scores)
                if as_scores:
                    found = to_host(scores).copy()
                else:
                    found = _estimates(ensemble, engine, scores, count)
            done = stop
            yield found

    def _note_unguarded(self, X: Array) -> None:
        if not self._unnoted.any():
            return
        lacking = np.flatnonzero(incomplete_columns(X) & self._unnoted).tolist()
        self._unnoted[lacking] = False
        if lacking:
            logging.getLogger("gpucart").warning(
                "Values are missing in %s, but none were in training, so these rows take the "
                "heavier side. Fit with surrogates set to 'all' to use surrogates instead.",
                listed(list(map(self._ensemble.schema.columns.name, lacking)), _MAX_NAMES),
            )


def _estimates(ensemble: Ensemble, engine: Engine, scores: Array, rounds: int) -> np.ndarray:
    if ensemble.link == "mean":
        return to_host(scores) / rounds
    if ensemble.link == "identity":
        return to_host(scores).copy()
    any_labels = namespace(scores).zeros(scores.shape[1])
    return to_host(engine.loops.softmax(scores, any_labels)[0])
