"""Each library's forest and booster, with the same settings. Imports are local."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench.contenders import Contender
from bench.jobs import Job
from bench.learners import DEEP, LIGHTGBM_MAX_LEAVES, Learner
from bench.tables import Table

LEAF, RATE = 5, 0.1
WORKLOADS = {
    "forest": f"a forest with leaves of {LEAF} rows; a node draws a third of the columns, or for "
    "classes their square root",
    "bagging": "that forest with all columns",
    "boosting": f"boosting at a rate of {RATE} with leaves of {LEAF} rows, by squared error or "
    "log loss",
    "drawn-boosting": "that boosting on 80% of the rows in a round, and half the columns in a node",
}
# The others' job, where gpucart's defaults differ.
_IN_BAG = 1 - 1 / math.e  # the share of the rows that a bootstrap sample holds


@dataclass(frozen=True)
class EnsembleJob(Job):
    trees: int = 100
    columns: int = 0
    boosted_depth: int = 5

    @property
    def boosts(self) -> bool:
        return self.workload.endswith("boosting")

    @property
    def subsample(self) -> float:
        return 0.8 if self.workload == "drawn-boosting" else 1.0

    @property
    def drawn(self) -> int:
        if self.workload == "drawn-boosting":
            return self.columns // 2
        if self.workload != "forest":
            return self.columns
        return math.isqrt(self.columns) if self.classes else self.columns // 3

    @property
    def scikit_learn_settings(self) -> dict[str, Any]:
        shared = {"n_estimators": self.trees, "random_state": 0}
        shared |= {"min_samples_leaf": LEAF, "max_features": self.drawn}
        rounds = {
            "max_depth": self.boosted_depth,
            "learning_rate": RATE,
            "subsample": self.subsample,
        }
        return shared | rounds if self.boosts else shared


def _estimator(kinds: list[Any], job: Any, prepare: Any = lambda X: X, **more: Any) -> Learner:
    """`kinds` holds the forests, then the boosters; each the regressor first."""
    kind, settings = kinds[2 * job.boosts + bool(job.classes)], job.scikit_learn_settings | more
    return Learner(
        lambda t: kind(**settings).fit(prepare(t.X), t.y, sample_weight=t.weights),
        lambda model, X: model.predict(prepare(X)),
    )


def as_numbers(X: Any) -> np.ndarray:
    """A frame's levels become their codes."""
    if isinstance(X, np.ndarray):
        return X
    columns = (c.cat.codes if c.dtype == "category" else c for _, c in X.items())
    return np.column_stack(list(columns)).astype(np.float32)


def gpucart(job: Any, device: str = "cpu") -> Learner:
    from gpucart.estimators import ensembles as ours

    kinds: list[Any] = [ours.ForestRegressor, ours.ForestClassifier]
    kinds += [ours.BoostingRegressor, ours.BoostingClassifier]
    plain = {"l2_regularization": 0} if job.boosts else {"leaf_shrink": 0}
    return _estimator(kinds, job, device=device, n_jobs=job.threads, **plain)


def scikit_learn(job: Any) -> Learner:
    from sklearn import ensemble

    kinds = [ensemble.RandomForestRegressor, ensemble.RandomForestClassifier]
    kinds += [ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier]
    return _estimator(kinds, job, as_numbers, **({} if job.boosts else {"n_jobs": job.threads}))


def ydf(job: Any) -> Learner:
    import ydf

    def columns(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{index}": column for index, column in enumerate(as_numbers(X).T)}

    kind = partial(
        ydf.RandomForestLearner,
        max_depth=-1,
        min_examples=LEAF,
        winner_take_all=False,
        compute_oob_performances=False,
    )
    if job.boosts:
        kind = partial(
            ydf.GradientBoostedTreesLearner,
            max_depth=job.boosted_depth + 1,  # YDF's root is at depth 1
            min_examples=LEAF,
            subsample=job.subsample,
            shrinkage=RATE,
            early_stopping="NONE",
            validation_ratio=0.0,
        )

    def fit(table: Table) -> Any:
        weights = {} if table.weights is None else {"w": table.weights}
        return kind(
            label="y",
            task=ydf.Task.CLASSIFICATION if job.classes else ydf.Task.REGRESSION,
            weights="w" if weights else None,
            num_trees=job.trees,
            num_candidate_attributes=job.drawn,
            num_threads=job.threads,
        ).train(columns(table.X) | weights | {"y": table.y}, verbose=0)

    return Learner(
        fit, lambda model, X: (model.predict_class if job.classes else model.predict)(columns(X))
    )


def lightgbm(job: Any) -> Learner:
    import lightgbm

    def fit(table: Table) -> Any:
        settings: dict[str, Any] = {
            "max_depth": job.boosted_depth,
            "num_leaves": 2**job.boosted_depth,
            "subsample": job.subsample,
        }
        if not job.boosts:
            settings = {
                "boosting_type": "rf",
                "max_depth": DEEP,
                "num_leaves": min(max(int(len(table.y) * _IN_BAG) // LEAF, 2), LIGHTGBM_MAX_LEAVES),
                "subsample": _IN_BAG,
                "histogram_pool_size": 256,
            }
        return (lightgbm.LGBMClassifier if job.classes else lightgbm.LGBMRegressor)(
            n_estimators=job.trees,
            learning_rate=RATE,
            min_child_samples=LEAF,
            subsample_freq=1,
            feature_fraction_bynode=job.drawn / job.columns,
            n_jobs=job.threads,
            verbosity=-1,
            **settings,
        ).fit(table.X, table.y, sample_weight=table.weights)

    return Learner(fit)


def xgboost(job: Any, device: str = "cpu") -> Learner:
    import xgboost

    kind = partial(
        xgboost.XGBClassifier if job.classes else xgboost.XGBRegressor,
        max_depth=job.boosted_depth,
        learning_rate=RATE,
        subsample=job.subsample,
    )
    if not job.boosts:
        kind = partial(
            xgboost.XGBRFClassifier if job.classes else xgboost.XGBRFRegressor,
            max_depth=DEEP,
            subsample=_IN_BAG,
            **({"max_cached_hist_node": 1024} if device == "cpu" else {}),
        )
    settings = {
        "n_estimators": job.trees,
        "min_child_weight": LEAF / 4 if job.classes else LEAF,  # a row's curvature is about 1/4
        "colsample_bynode": job.drawn / job.columns,
        "reg_lambda": 0,
        "enable_categorical": True,
        "n_jobs": job.threads,
        "device": device,
    }
    return Learner(lambda t: kind(**settings).fit(t.X, t.y, sample_weight=t.weights))


def cuml(job: Any) -> Learner:
    from cuml.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if job.classes else RandomForestRegressor

    def fit(table: Table) -> Any:
        # Older releases have no sample_weight argument at all.
        weights = {} if table.weights is None else {"sample_weight": table.weights}
        return kind(max_depth=DEEP, **job.scikit_learn_settings).fit(table.X, table.y, **weights)

    return Learner(fit)


_contender = partial(Contender, workloads=tuple(WORKLOADS))
_BINNED = f"a forest's trees stop at depth {DEEP}, and draw 63% of the rows with no replacement"
_ON_DEVICE: dict[str, Any] = {"gpu": True, "device_input": True}
CONTENDERS = {
    "gpucart": _contender("gpucart", "exact", gpucart, "boosting has 255 bins"),
    "gpucart-auto": _contender("gpucart", "exact", partial(gpucart, device="auto")),
    "gpucart-cuda": _contender("gpucart", "exact", partial(gpucart, device="cuda"), **_ON_DEVICE),
    "scikit-learn": _contender(
        "sklearn",
        "exact",
        scikit_learn,
        "takes levels as numbers; its booster has one thread, and refuses gaps",
    ),
    "ydf": _contender(
        "ydf",
        "exact",
        ydf,
        "takes levels as numbers; splits classes by entropy; a leaf's rows count as often as drawn",
    ),
    "lightgbm": _contender("lightgbm", "binned", lightgbm, f"255 bins; {_BINNED}"),
    "xgboost": _contender("xgboost", "binned", xgboost, f"256 bins; {_BINNED}"),
    "xgboost-cuda": _contender("xgboost", "binned", partial(xgboost, device="cuda"), **_ON_DEVICE),
    "cuml": _contender(
        "cuml",
        "binned",
        cuml,
        f"128 bins; trees stop at depth {DEEP}",
        workloads=("forest", "bagging"),
        **_ON_DEVICE,
    ),
}
