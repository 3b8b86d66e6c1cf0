"""The report of any model."""

from gpucart.cart.model import TreeModel
from gpucart.ensemble.model import Ensemble
from gpucart.report.ensemble import summarise_ensemble
from gpucart.report.summary import summarise_tree


def summarise(model: TreeModel | Ensemble, target: str | None = None, full: bool = False) -> str:
    if isinstance(model, Ensemble):
        return summarise_ensemble(model, target, full)
    return summarise_tree(model, target, full)
