"""Why the chosen tree has no split, and what to try."""

from gpucart.cart.model import TreeModel
from gpucart.report.measures import wording
from gpucart.text import wrapped


def bare_root_lines(model: TreeModel) -> list[str]:
    if model.tree.shape.n_leaves > 1:
        return []
    return wrapped(f"The tree is the bare root. {_cause(model)}")


def _cause(model: TreeModel) -> str:
    sequence, root = model.sequence, model.tree.nodes[0]
    if root["risk"] == 0:
        same = f"Every row has the same {wording(model).varying}"
        if (model.tree.class_weight[0] > 0).sum() > 1:
            same = "With these costs, one class can be predicted for every row at no cost"
        return f"{same}, so there is nothing to explain."
    if len(sequence.leaves) == 1:
        return _limit_reached(model, int(root["n"])) or (
            f"No split that the limits and penalties allow lowered the {wording(model).loss}. "
            "Try other predictors, or looser limits."
        )
    choice, errors = model.choice, model.errors
    if errors and not choice.collapsed:
        curve = errors.by_tree if choice.depth is None else errors.by_depth
        if curve.optimal == len(curve.error) - 1:
            return (
                "No larger tree beat it on held-out rows, so the splits look like noise. Try more "
                "rows or other predictors; to see the splits anyway, select the largest tree."
            )
        if curve.one_se == len(curve.error) - 1:
            return (
                "A larger tree did better on held-out rows, but by less than one standard error. "
                "Select the optimal tree to see it."
            )
    return f"It was cut back on request; the largest tree has {sequence.leaves[0]:,} leaves."


def _limit_reached(model: TreeModel, n_rows: int) -> str | None:
    settings = model.settings
    if settings.get("max_depth") == 0:
        return "A max_depth of 0 allows no split."
    for name, times in (("min_samples_split", 1), ("min_samples_leaf", 2)):
        if n_rows < times * settings.get(name, 0):
            return (
                f"{n_rows:,} rows are too few to split with a {name} of {settings[name]:,}. "
                "Try a lower one, or more rows."
            )
    return None
