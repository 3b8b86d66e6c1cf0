"""The kinds of target. Each is one `Target`, with its reading, job, loss and wording."""

from gpucart.targets.amounts import Means, Medians, Quantiles
from gpucart.targets.base import Target
from gpucart.targets.classes import Classes
from gpucart.targets.rates import Rates
from gpucart.targets.survival import Survival
from gpucart.targets.tweedie import Gamma, Tweedie

TARGETS: dict[str, Target] = {t.name: t for t in (Means(), Medians(), Rates(), Classes())}
TARGETS[Survival.name] = Survival()
TARGETS |= {t.name: t for t in (Gamma(), Tweedie(), Quantiles())}  # for boosting only
BY_CRITERION = {name: target for target in TARGETS.values() for name in target.criteria}
BY_LOSS = {name: target for target in TARGETS.values() for name in target.boosting_losses}
EXPOSURE_CRITERIA = [name for name, target in BY_CRITERION.items() if target.takes_exposure]
EXPOSURE_LOSSES = [name for name, target in BY_LOSS.items() if target.takes_exposure]
