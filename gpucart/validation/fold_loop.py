"""The one loop over a study's folds: fit on each one's training rows, and assess on the rest."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from gpucart.engine.base import Engine, Report, no_report
from gpucart.progress import Progress
from gpucart.targets.rows import Selection
from gpucart.validation.folds import Fold
from gpucart.validation.study import Study

Fitted = TypeVar("Fitted")
Result = TypeVar("Result")


@dataclass(frozen=True)
class FoldLoop(Generic[Fitted]):
    study: Study[Any]
    engine: Engine  # running
    fit: Callable[[Selection, bool, Report], Fitted]  # on these rows, for a fold or not
    progress: Progress
    label: str  # of a fit, as in "Growing tree 3 of 11"

    def fit_all_rows(self) -> Fitted:
        return self.fit(self.study.train_rows, False, partial(self._report, 0))

    def repeats(
        self,
        assess: Callable[[Fitted, Selection], Result],
        fitted_at_once: int = 1,
        assessed_at_once: int = 0,
    ) -> Iterator[Iterator[Result]]:
        """Each repeat's results, in order.

        Whole folds may overlap, as on a GPU. Or else some are assessed while the next is fitted.
        """
        engine, numbers = self.engine, itertools.count(1)

        def fitted(fold: Fold) -> tuple[Fitted, Selection]:
            return self.fit(fold[0], True, partial(self._report, next(numbers))), fold[1]

        def assessed_behind(pair: tuple[Fitted, Selection]) -> Result:
            with engine.on_this_thread():
                return assess(*pair)

        def whole(fold: Fold) -> Result:
            with engine.on_own_stream():
                return assess(self.fit(fold[0], True, no_report), fold[1])

        def results(repeat: Iterable[Fold]) -> Iterator[Result]:
            if (at_once := min(fitted_at_once, engine.threads.count - 1)) > 1:
                for result in engine.threads.behind(whole, repeat, at_once):
                    self._report(next(numbers), 1.0)
                    yield result
            else:
                pairs = map(fitted, repeat)
                yield from engine.threads.behind(assessed_behind, pairs, assessed_at_once)

        return map(results, self.study.folds.repeats if self.study.folds else [])

    def held_out(
        self, assess: Callable[[Fitted, Selection], Result], on_all_rows: Fitted | None = None
    ) -> Iterator[Result]:
        """A result for each of the study's trials. A test sample needs no fit but the main one."""
        if self.study.test:
            yield assess(on_all_rows or self.fit_all_rows(), self.study.test_rows)
        yield from itertools.chain.from_iterable(self.repeats(assess))

    def _report(self, number: int, done: float) -> None:
        count = self.study.n_fits
        label = f"{self.label} {number + 1} of {count}" if count > 1 else self.label
        self.progress.update(label, (number + done) / count)
