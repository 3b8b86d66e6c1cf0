"""Remarks on a fit that its figures alone would not prompt."""

from gpucart.cart.model import TreeModel

DEPTH_NOTE = (
    "No tree of the sequence beat the root, but the largest tree did when cut at a depth, so that "
    "stands in for the optimal tree."
)


def fallback_note(model: TreeModel) -> str:
    objective = model.classification
    better = "made fewer mistakes" if objective.costs is None else "cost less"
    note = f"No tree {better} than the root, so the tree was pruned by impurity."
    if not model.pruned(select="optimal" if model.errors else "largest").kept.any():
        return note
    if objective.costs is not None:
        note += " With these costs, its classes may cost more than one class for every row."
    return f"{note} Use its probabilities rather than its classes."
