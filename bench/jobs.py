"""What a child process is asked to do, and what comes back."""

from dataclasses import dataclass, field

WORKLOADS = {
    "depth-8": "one tree of depth 8",
    "unlimited": "one tree of unlimited depth",
    "analysis": "10-fold cross-validation; leaves and loss are those of the chosen tree",
    "predict": "predicting every row with the unlimited tree",
}
MIN_SAMPLES_SPLIT = 10
FOLDS = 10


@dataclass(frozen=True)
class Job:
    contender: str
    workload: str
    folder: str  # holds the table; the child adds result.json and predictions.f64
    classes: int  # 0 for regression
    threads: int = 1
    repeats: int = 1
    stages: bool = False

    @property
    def depth(self) -> int | None:
        return 8 if self.workload == "depth-8" else None

    @property
    def folds(self) -> int | None:
        return FOLDS if self.workload == "analysis" else None


@dataclass
class Result:
    contender: str
    failure: str | None = None
    times: list[float] = field(default_factory=list)
    extra_bytes: int = 0
    leaves: int = 0
    loss: float | None = None
    stages: dict[str, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """The best time, since other load on the machine only ever adds to it."""
        return min(self.times)
