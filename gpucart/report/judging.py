"""A tree beside ensembles, and the stability of its top splits."""

import numpy as np

from gpucart.analysis.comparison import Comparison, Rival
from gpucart.cart.model import TreeModel
from gpucart.report.rule_text import Phrasing
from gpucart.targets.wording import BRIER, brier_scale
from gpucart.text import aligned, counted, literal, wrapped
from gpucart.tree.results import ResultTable


def comparison_lines(comparison: Comparison) -> list[str]:
    schema, tree = comparison.schema, comparison.tree
    target = schema.target

    def figures(rival: Rival) -> list[str]:
        error = (
            f"{brier_scale(target.n_classes) * rival.error:.4f}"
            if comparison.by_brier
            else target.error_text(rival.error, schema.units)
        )
        if comparison.root_error is None:
            return [rival.name, error]
        return [rival.name, error, f"{target.score(rival.error, comparison.root_error):.3f}"]

    measure = BRIER if comparison.by_brier else target.words.loss.capitalize()
    names = ["Model", measure] if comparison.root_error is None else ["Model", measure, "R²"]
    rows = [[*names, "Change in error"], [*figures(tree), ""]]
    for rival in comparison.rivals:
        change = "-"
        if tree.error:
            change = f"{-rival.gain / tree.error:+z.0%} ± {rival.gain_se / tree.error:.0%}"
        rows.append([*figures(rival), change])
    verdict = "Neither ensemble beats the tree by more than two standard errors."
    if winners := [rival for rival in comparison.rivals if rival.gain > 2 * rival.gain_se]:
        best = max(winners, key=lambda rival: rival.gain)
        verdict = f"An ensemble would remove {best.gain / tree.error:.0%} of the tree's error."
    return [
        *wrapped(f"One tree beside ensembles, on the same {comparison.source}"),
        *aligned(rows, "<" + ">" * len(names)),
        *wrapped(f"{verdict} The ensembles are not tuned, and the tree was chosen on these rows."),
    ]


def stability_lines(model: TreeModel, table: ResultTable, n_samples: int) -> list[str]:
    if not len(table["node"]):
        return ["The chosen tree has no split, so there is no stability to report."]
    columns = model.schema.columns
    rows = [["Node", "Split", "Same variable", "All the way", "Where it cuts", "Main rival"]]
    for values in zip(*table.values(), strict=True):
        line = dict(zip(table, values, strict=True))
        split, ends = model.tree.nodes[line["node"]], (line["cut_low"], line["cut_high"])
        where = "-" if np.isnan(line["same_split"]) else f"{line['same_split']:.0%} the same"
        if not np.isnan(ends[0]) and split["feature"] in columns.time_units:
            where = " to ".join(str(columns.moment(split["feature"], end)) for end in ends)
        elif not np.isnan(ends[0]):
            where = " to ".join(f"{end:.15g}" for end in ends)
        rival = (
            "-" if line["rival"] is None else f"{literal(line['rival'])} {line['rival_share']:.0%}"
        )
        shares = (f"{line[name]:.0%}" for name in ("same_variable", "with_ancestors"))
        rows.append([line["path"], Phrasing(model).side(split), *shares, where, rival])
    return [
        f"Stability of the top splits in {counted(n_samples, 'bootstrap sample')}",
        *aligned(rows, "<<>><<"),
        *wrapped(
            "Each node is searched again with the splits above it held fixed. 'All the way' counts "
            "samples that also chose the variables above. A range holds 90% of the cuts."
        ),
    ]
