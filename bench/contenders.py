"""Who runs which workload, and where their settings differ from gpucart's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import learners
from bench.jobs import WORKLOADS, Job
from bench.learners import DEEP, DEEP_LEAF, LIGHTGBM_MAX_LEAVES, Learner

ONE_TREE = ("depth-8", "depth-12", "unlimited")


@dataclass(frozen=True)
class Contender:
    library: str
    splits: str  # "exact" or "binned"
    learner: Callable[[Job], Learner] | None  # None for rpart, which runs in R
    note: str = ""
    workloads: tuple[str, ...] = ONE_TREE
    depth_cap: int | None = None
    multiclass: bool = True
    mixed: bool = False  # handles categories and missing values as CART does
    gpu: bool = False
    device_input: bool = False


_BOOSTER = (
    f"has no min_samples_split, so leaves hold any number of rows at a fixed depth and at least "
    f"{DEEP_LEAF} (by weight) when deep; two classes are fitted as 0 and 1 by squared error"
)
_YDF = "a forest of one tree without bootstrap; splits classes by entropy, not Gini"
_gpucart = partial(Contender, "gpucart", "exact", workloads=tuple(WORKLOADS), mixed=True)
_gpucart_cuda = partial(_gpucart, partial(learners.gpucart, device="cuda"), gpu=True)
_booster = partial(Contender, depth_cap=DEEP, multiclass=False)

CONTENDERS = {
    "gpucart": _gpucart(learners.gpucart),
    "gpucart-cuda": _gpucart_cuda("input already on the device", device_input=True),
    "gpucart-cuda-host": _gpucart_cuda("input in host memory, so the copy is timed"),
    "scikit-learn": Contender(
        "sklearn",
        "exact",
        learners.scikit_learn,
        "one thread only; breaks ties at random, which can change the tree below the tie",
        (*ONE_TREE, "predict"),
    ),
    "ydf": Contender("ydf", "exact", learners.ydf, f"sorts in each node, on one thread; {_YDF}"),
    "ydf-presort": Contender(
        "ydf", "exact", partial(learners.ydf, sorting="PRESORT"), f"sorts once, up front; {_YDF}"
    ),
    "rpart": Contender(
        "rpart",
        "exact",
        None,
        "one thread only; float64 input; cp=0 drops splits that leave the loss unchanged; "
        "draws its own folds",
        (*ONE_TREE, "depth-8-surrogates", "surrogates", "bare-analysis", "analysis"),
        depth_cap=30,
        mixed=True,
    ),
    "xgboost-exact": _booster(
        "xgboost", "exact", partial(learners.xgboost, method="exact"), _BOOSTER
    ),
    "xgboost": _booster("xgboost", "binned", learners.xgboost, f"256 bins; {_BOOSTER}"),
    "lightgbm": _booster(
        "lightgbm",
        "binned",
        learners.lightgbm,
        f"255 bins; grows best first to at most {LIGHTGBM_MAX_LEAVES:,} leaves; {_BOOSTER}",
    ),
    "xgboost-cuda": _booster(
        "xgboost",
        "binned",
        partial(learners.xgboost, device="cuda"),
        f"input already on the device; 256 bins; {_BOOSTER}",
        gpu=True,
        device_input=True,
    ),
    "cuml": Contender(
        "cuml",
        "binned",
        learners.cuml,
        "input already on the device; 128 bins; a forest of one tree without bootstrap",
        depth_cap=DEEP,
        gpu=True,
        device_input=True,
    ),
}
