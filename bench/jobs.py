"""What a child process is asked to do, and what comes back."""

from dataclasses import dataclass, field

WORKLOADS = {
    "depth-8": "one tree of depth 8",
    "depth-8-surrogates": "one tree of depth 8, with 5 surrogates and 4 competitors",
    "depth-12": "one tree of depth 12",
    "unlimited": "one tree of unlimited depth",
    "surrogates": "one tree of unlimited depth, with 5 surrogates and 4 competitors",
    "bare-analysis": "10-fold cross-validation; leaves and loss are those of the chosen tree",
    "analysis": "the default: 10-fold cross-validation, with 5 surrogates and 4 competitors",
    "predict": "predicting every row with the unlimited tree",
}
DEPTHS = {"depth-8": 8, "depth-8-surrogates": 8, "depth-12": 12}
MIN_SAMPLES_SPLIT = 10
FOLDS = 10


@dataclass(frozen=True)
class Job:
    contender: str
    workload: str
    folder: str  # holds the table; the child adds result.json and predictions.f64
    classes: int  # 0 for regression
    categories: int = 0  # how many of the last columns hold the codes of levels
    threads: int = 1
    repeats: int = 1
    stages: bool = False

    @property
    def depth(self) -> int | None:
        return DEPTHS.get(self.workload)

    @property
    def folds(self) -> int | None:
        return FOLDS if self.workload.endswith("analysis") else None

    @property
    def surrogates_and_competitors(self) -> tuple[int, int]:
        by_default = self.workload in ("depth-8-surrogates", "surrogates", "analysis")
        return (5, 4) if by_default else (0, 0)


@dataclass
class Result:
    contender: str
    failure: str | None = None
    times: list[float] = field(default_factory=list)
    extra_bytes: int = 0
    leaves: int = 0
    loss: float | None = None
    stages: dict[str, float] = field(default_factory=dict)
    floors: dict[str, float] = field(default_factory=dict)  # by stage, on a GPU

    @property
    def seconds(self) -> float:
        """The best time, since other load on the machine only ever adds to it."""
        return min(self.times)
