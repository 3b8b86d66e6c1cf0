"""Score one model on one split. Peers' scores are kept on disk, since they are slow to get."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpucart
from bench import machine
from bench.accuracy.peers import PEERS, predict
from bench.accuracy.tables import Split

OURS = "gpucart"
_ESTIMATORS = {"tree": "CART", "forest": "Forest", "boosting": "Boosting"}


@dataclass(frozen=True)
class Trial:
    table: str
    seed: int
    model: str  # a key of PEERS
    library: str


@dataclass(frozen=True)
class Score:
    r_squared: float
    cpu_seconds: float  # to fit and predict
    leaves: int | None = None  # of gpucart's single tree


def _cpu_seconds() -> float:
    return sum(os.times()[:4])  # with child processes, for R


def _measure(split: Split, fit_and_predict: Callable[[], np.ndarray]) -> Score:
    start = _cpu_seconds()
    predictions = fit_and_predict()
    return Score(split.r_squared(predictions), _cpu_seconds() - start)


def our_score(model: str, split: Split, settings: dict[str, Any]) -> Score:
    name = _ESTIMATORS[model] + ("Classifier" if split.classes else "Regressor")
    ours = getattr(gpucart, name)(**settings)
    score = _measure(split, lambda: predict(ours.fit(split.X, split.y), split.new_X, split.classes))
    return replace(score, leaves=ours.get_n_leaves()) if model == "tree" else score


def peer_score(trial: Trial, split: Split, cache: Path, compute: bool) -> Score | None:
    """Return None if the peer is not installed, or has no stored score and may not `compute`."""
    if (version := machine.version(trial.library)) is None:
        return None
    folder = cache / f"{trial.model}-{trial.library}-{version}"
    path = folder / f"{trial.table}-{trial.seed}-{split.checksum():08x}.json"
    if path.exists():
        return Score(**json.loads(path.read_text()))
    if not compute:
        return None
    score = _measure(split, partial(PEERS[trial.model][trial.library], split))
    folder.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")  # another run may be reading the same cache
    draft.write_text(json.dumps(asdict(score)))
    draft.replace(path)
    return score
