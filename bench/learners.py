"""Each Python library's settings. Imports are local, so a child loads only the one it times."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.jobs import MIN_SAMPLES_SPLIT, Job
from bench.tables import Table

# Stands in for unlimited depth where a library's time or memory grows with every level.
DEEP = 20
# Boosters cannot limit the size of a node to split; two leaves of this size imply our limit.
DEEP_LEAF = MIN_SAMPLES_SPLIT // 2
LIGHTGBM_MAX_LEAVES = 131_072


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Table], Any]
    predict: Callable[[Any, Any], Any] = lambda model, X: model.predict(X)
    leaves: Callable[[Any], int] = lambda model: model.get_n_leaves()


def gpucart(job: Job, device: str = "cpu") -> Learner:
    from gpucart import CARTClassifier, CARTRegressor

    estimator = CARTClassifier if job.classes else CARTRegressor
    settings: dict[str, Any] = {
        "max_depth": job.depth,
        "min_samples_split": MIN_SAMPLES_SPLIT,
        "cv": job.folds,
        "device": device,
        "n_jobs": job.threads,
    }
    settings["max_surrogates"], settings["max_competitors"] = job.surrogates_and_competitors

    def fit(table: Table) -> Any:
        categories = range(table.X.shape[1] - job.categories, table.X.shape[1])
        model = estimator(categorical_features=list(categories), **settings)
        return model.fit(table.X, table.y, sample_weight=table.weights)

    return Learner(fit)


def scikit_learn(job: Job) -> Learner:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    estimator = DecisionTreeClassifier if job.classes else DecisionTreeRegressor
    settings = {"max_depth": job.depth, "min_samples_split": MIN_SAMPLES_SPLIT, "random_state": 0}
    return Learner(lambda t: estimator(**settings).fit(t.X, t.y, sample_weight=t.weights))


def ydf(job: Job, sorting: str = "IN_NODE") -> Learner:
    import ydf

    def columns(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{index}": column for index, column in enumerate(X.T)}

    def fit(table: Table) -> Any:
        weights = {} if table.weights is None else {"w": table.weights}
        # The same method as CartLearner without its holdout, and up to twice as fast.
        return ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if job.classes else ydf.Task.REGRESSION,
            weights="w" if weights else None,
            max_depth=job.depth + 1 if job.depth else -1,  # YDF's root is at depth 1
            min_examples=MIN_SAMPLES_SPLIT,
            in_split_min_examples_check=False,  # limit the node to split, not its children
            num_trees=1,
            bootstrap_training_dataset=False,
            compute_oob_performances=False,
            num_candidate_attributes=-1,
            sorting_strategy=sorting,
            num_threads=job.threads,
        ).train(columns(table.X) | weights | {"y": table.y}, verbose=0)

    def predict(model: Any, X: np.ndarray) -> np.ndarray:
        if job.classes:
            return model.predict_class(columns(X)).astype(int)
        return model.predict(columns(X))

    return Learner(fit, predict, lambda model: (model.num_nodes() + 1) // 2)


def _boosted(job: Job, scores: Any) -> Any:
    """Boosters fit two classes by squared error on 0 and 1, which ranks cuts as Gini does."""
    return scores > 0.5 if job.classes else scores


def lightgbm(job: Job) -> Learner:
    import lightgbm

    def fit(table: Table) -> Any:
        deep_leaves = min(max(len(table.y) // DEEP_LEAF, 2), LIGHTGBM_MAX_LEAVES)
        settings = {
            "objective": "regression",
            "learning_rate": 1,
            "max_depth": job.depth or DEEP,
            "num_leaves": 2**job.depth if job.depth else deep_leaves,
            "min_data_in_leaf": 1 if job.depth else DEEP_LEAF,
            "min_sum_hessian_in_leaf": 0,
            "force_col_wise": True,  # skips a trial of both layouts, which one tree cannot repay
            "histogram_pool_size": 256,  # MB; otherwise every possible leaf gets one up front
            "num_threads": job.threads,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(table.X, table.y, weight=table.weights, params=settings)
        # Without keep_training_booster the model makes a round trip through text.
        return lightgbm.train(settings, data, num_boost_round=1, keep_training_booster=True)

    return Learner(
        fit,
        lambda model, X: _boosted(job, model.predict(X)),
        lambda model: int(model.feature_importance("split").sum()) + 1,
    )


def xgboost(job: Job, method: str = "hist", device: str = "cpu") -> Learner:
    import xgboost

    settings = {
        "objective": "reg:squarederror",
        "tree_method": method,
        "device": device,
        "learning_rate": 1,
        "reg_lambda": 0,
        "max_depth": job.depth or DEEP,
        "min_child_weight": 0 if job.depth else DEEP_LEAF,
        "nthread": job.threads,
    }
    if method == "hist" and device == "cpu":
        # The default cache of 65,536 histograms takes gigabytes and slows a deep tree down.
        settings["max_cached_hist_node"] = 1024
    # On the CPU a QuantileDMatrix saves memory but costs a little time.
    matrix = xgboost.DMatrix if device == "cpu" else xgboost.QuantileDMatrix

    def fit(table: Table) -> Any:
        data = matrix(table.X, table.y, weight=table.weights, nthread=job.threads)
        return xgboost.train(settings, data, num_boost_round=1)

    return Learner(
        fit,
        lambda model, X: _boosted(job, model.inplace_predict(X)),
        lambda model: model.get_dump()[0].count("leaf="),
    )


def cuml(job: Job) -> Learner:
    from cuml.ensemble import RandomForestClassifier, RandomForestRegressor

    def fit(table: Table) -> Any:
        # Older releases have no sample_weight argument at all.
        weights = {} if table.weights is None else {"sample_weight": table.weights}
        return (RandomForestClassifier if job.classes else RandomForestRegressor)(
            n_estimators=1,
            bootstrap=False,
            max_features=1.0,
            max_depth=job.depth or DEEP,
            min_samples_split=MIN_SAMPLES_SPLIT,
            n_streams=1,
            random_state=0,
        ).fit(table.X, table.y, **weights)

    return Learner(
        fit, leaves=lambda model: model.as_treelite().dump_as_json().count('"leaf_value"')
    )
