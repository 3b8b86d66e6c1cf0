"""What shaped the page's figures besides the rows: each in a sentence, by the setting's name."""

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.report.measures import wording
from gpucart.report.summary import constraint_lines
from gpucart.targets.regression import ShrunkRegression


def caveats(model: TreeModel) -> dict[str, str]:
    found, nodes, settings = {}, model.tree.nodes, model.settings
    if model.schema.classes is not None:
        if model.classification.priors is not None:
            found["priors"] = (
                "Priors reweight the classes in the splits, the predicted classes and the errors. "
                "Rates and counts are as observed."
            )
        if model.classification.costs is not None:
            found["costs"] = (
                "Costs steer the splits, and a leaf predicts its cheapest class, which may not be "
                f"its commonest. Errors are of the {wording(model).loss}."
            )
        if _is_smoothed_into_another_class(model):
            found["smoothing"] = (
                "A small node's probabilities lean towards its parent's, so it may predict a class "
                "that few of its own rows have. Rates and Brier scores in training are as observed."
            )
    if np.any(model.schema.units.weight(nodes["weight"]) != nodes["n"]):
        found["weights"] = "Weights shape every figure but the counts of rows. " + (
            "Intervals take a weight for that many repeated rows."
            if model.effective_rows is None
            else "Intervals are wider where weights are uneven, whatever their scale."
        )
    if model.schema.target.shrinks(settings):
        measure = wording(model).measure
        found["shrinkage"] = (
            f"A node predicts a {measure} that is shrunk towards the root's. "
            f"Segments give the {measure} observed."
        )
    elif isinstance(model.objective, ShrunkRegression):
        found["shrinkage"] = (
            "A node predicts a mean that is shrunk towards its ancestors'. "
            "Segments give the mean observed."
        )
    if model.constraints:
        found["constraints"] = (
            f"{' '.join(map(str.strip, constraint_lines(model)))}. To keep that order, a node's "
            "prediction may differ from what its rows show. Segments give what was observed."
        )
    if settings.get("forced_splits") not in (None, {"pairs": []}):
        found["forced splits"] = "Some splits were forced, so a competitor may gain more."
    if settings.get("penalties") not in (None, {"pairs": []}) or settings.get("level_penalty"):
        found["penalties"] = "Penalties marked some variables down when splits were chosen."
    return found


def _is_smoothed_into_another_class(model: TreeModel) -> bool:
    tree, objective = model.tree, model.classification
    if not objective.smoothing or objective.costs is not None:
        return False
    masses = objective.masses(tree, slice(None))
    predicted = masses[np.arange(len(masses)), tree.nodes["value"].astype(np.intp)]
    return bool(np.any(predicted < masses.max(axis=1) * (1 - 1e-9)))
