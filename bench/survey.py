"""A bare tree beside scikit-learn's, on awkward and real tables: python -m bench.survey [NAMES]"""

import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bench.ensemble_learners import as_numbers
from bench.ensembles import REAL, real_table
from bench.jobs import MIN_SAMPLES_SPLIT
from bench.tables import make_table
from gpucart import CARTClassifier, CARTRegressor

ROWS = 200_000
_ENOUGH_SECONDS = 1.0  # quicker work is repeated
_PEER_COMMAND = (
    "import sys, pandas, sklearn.tree; X = getattr(pandas, sys.argv[1])(sys.argv[2]); "
    "y = X.pop('y'); text = X.select_dtypes(exclude='number'); "
    "X = X.assign(**{name: text[name].factorize()[0] for name in text}); "
    "sklearn.tree.DecisionTreeRegressor(min_samples_split=10).fit(X, y)"
)


@dataclass(frozen=True)
class Case:
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # for both
    ours: dict[str, Any] = field(default_factory=dict)

    def fits(self) -> tuple[Callable[[], object], Callable[[], object]]:
        settings = {"min_samples_split": MIN_SAMPLES_SPLIT} | self.settings
        bare: Any = {"device": "cpu", "cv": None, "max_surrogates": 0, "max_competitors": 0}
        classes = self.y.dtype.kind == "i"
        ours = (CARTClassifier if classes else CARTRegressor)(**settings | bare | self.ours)
        peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(**settings)
        rest, codes = (self.y, self.weights), as_numbers(self.X)
        return lambda: ours.fit(self.X, *rest), lambda: peer.fit(codes, *rest)


def _standard(name: str = "friedman", rows: int = ROWS, columns: int = 20, **settings: Any) -> Case:
    table = make_table(name, rows, columns)
    return Case(table.X, table.y, table.weights, settings)


def _real(name: str) -> Case:
    table = real_table(name)
    return Case(table.X, table.y)


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    rng, plain = np.random.default_rng(1), _standard()
    X, y = plain.X, plain.y
    yield "float32, rows contiguous", lambda: plain
    yield "float64, columns contiguous", lambda: Case(np.asfortranarray(X, np.float64), y)
    yield (
        "pandas frame",
        lambda: Case(pd.DataFrame(X).assign(n=X[:, 9] // 9).rename(columns=str), y),
    )
    yield "500 rows", lambda: _standard(rows=500)
    yield "10,000,000 rows × 5, depth 4", lambda: _standard(rows=10**7, columns=5, max_depth=4)
    yield "5,000 rows × 5,000, depth 6", lambda: _standard(rows=5000, columns=5000, max_depth=6)
    yield "100 classes", lambda: Case(X, y.argsort().argsort() * 100 // ROWS)
    yield "entropy, 10 classes", lambda: _standard("ten-class", criterion="entropy")
    yield "Poisson", lambda: Case(X, rng.poisson(abs(y) / 5) * 1.0, None, {"criterion": "poisson"})
    yield "absolute error, 50,000 rows", lambda: _standard(rows=50_000, criterion="absolute_error")
    yield "pure noise", lambda: _standard("noise")
    yield "heavy ties", lambda: _standard("ties")
    yield "heavy tails", lambda: _standard("heavy-tails")
    yield "weights", lambda: _standard("weighted")
    yield "sorted columns", lambda: Case(np.sort(X, axis=0), np.sort(y) + rng.normal(size=ROWS))
    yield "half the values missing", lambda: Case(np.where(rng.random(X.shape) < 0.5, np.nan, X), y)

    code = rng.integers(0, 50_000, ROWS)
    by_level, last = y + 3 * rng.normal(size=50_000)[code], {"categorical_features": [20]}
    yield (
        "200 one-hot columns",
        lambda: Case(np.eye(200, dtype=np.float32)[code % 200], y + code % 200),
    )
    # scikit-learn has no categories, so it cuts the codes as numbers.
    yield "50,000 levels", lambda: Case(np.column_stack([X, code]), by_level, ours=last)
    full, chain = {"min_samples_split": 2}, np.arange(20_000)
    yield "a chain of 20,000 rows", lambda: Case(chain[:, None] * 1.0, chain % 2, None, full)
    yield "a million leaves", lambda: replace(_standard(rows=10**6, columns=5), settings=full)
    for name in REAL:
        yield name, partial(_real, name)


def best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < _ENOUGH_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _commands(path: Path) -> tuple[Callable[[], object], Callable[[], object]]:
    bare = "--target y --cv 0 --max-surrogates 0 --max-competitors 0"
    ours = [sys.executable, "-m", "gpucart", "fit", str(path), *bare.split()]
    peer = [sys.executable, "-c", _PEER_COMMAND, f"read_{path.suffix[1:]}", str(path)]
    return (
        lambda: subprocess.run(ours, check=True, capture_output=True),
        lambda: subprocess.run(peer, check=True, capture_output=True),
    )


def _row(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    ours()  # loads, or compiles, whatever it needs
    own, other = best_seconds(ours), best_seconds(peer)
    print(f"| {name} | {own:.3g} | {other:.3g} | {other / own:.1f} |", flush=True)


def main(words: list[str]) -> None:
    logging.getLogger("gpucart").setLevel(logging.ERROR)
    print("| Table | gpucart, s | scikit-learn, s | Ratio |\n| --- | --- | --- | --- |")
    for name, make in cases():
        if not words or any(word in name for word in words):
            _row(name, *make().fits())
    files: list[tuple[str, Callable[[], Case]]] = [
        ("500 rows of csv", partial(_standard, rows=500)),
        (f"{ROWS:,} rows of csv", _standard),
        (f"{ROWS:,} rows of parquet", _standard),
        *((f"{table} as csv", partial(_real, table)) for table in ("hotel_rates", "diamonds")),
    ]
    for name, make in files:
        if not words or any(word in f"command line, {name}" for word in words):
            with tempfile.TemporaryDirectory() as folder:
                case, path = make(), Path(folder, f"table.{name.split()[-1]}")
                frame = pd.DataFrame(case.X).add_prefix("x").assign(y=case.y)
                getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
                _row(f"command line, {name}", *_commands(path))


if __name__ == "__main__":
    main(sys.argv[1:])
