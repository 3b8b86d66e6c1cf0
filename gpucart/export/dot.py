"""Graphviz DOT: a drawing of the tree, with each split's surrogates under it."""

from collections.abc import Iterator

from gpucart.export.exported import ExportedTree
from gpucart.export.walk import Walk
from gpucart.report.rule_text import Phrasing
from gpucart.text import counted, listed, literal, number
from gpucart.tree.conditions import deciding_rules

_MOST_CLASSES, _LONGEST_LINE = 8, 200


def write(exported: ExportedTree) -> Iterator[str]:
    counts = exported.tree.nodes["n"].tolist()
    phrasing = Phrasing(exported.model)
    yield f"// {exported.heading[0]}"
    yield "digraph tree {"
    yield '  graph [ordering=out];\n  node [shape=box, fontname="Helvetica"];'
    yield '  edge [fontname="Helvetica"];'
    for branch in Walk(exported.decisions, left_first=True).branches():
        if decision := branch.decision:
            split = exported.tree.nodes[branch.split]
            first, *surrogates = map(phrasing.side, deciding_rules(exported, split))
            lines = [first, *(f"if missing: {rule}" for rule in surrogates)]
            lines += [
                f"if missing: {'yes' if decision.default else 'no'}",
                counted(counts[branch.split], "row"),
            ]
            yield f"  n{branch.split} [label={_label(lines)}];"
            right = branch.child + int(exported.tree.shape.size[branch.child])
            yield f'  n{branch.split} -> n{branch.child} [label=" yes"];'
            yield f'  n{branch.split} -> n{right} [label=" no"];'
        if branch.outcome:
            leaf = exported.leaf(branch.child)
            value = literal(leaf.prediction) if exported.classes else number(float(leaf.prediction))
            shares = zip(exported.probability_of, leaf.probabilities, strict=True)
            lines = [f"NODE {leaf.number}", value, counted(counts[branch.child], "row")]
            if likely := [f"{c} {p:.1%}" for c, p in sorted(shares, key=lambda s: -s[1]) if p]:
                lines.append(listed(likely, _MOST_CLASSES))
            yield f"  n{branch.child} [label={_label(lines)}, style=rounded];"
    yield "}"


def _label(lines: list[str]) -> str:
    """Graphviz expands backslash codes and HTML entities, and limits the length of a string."""
    short = (line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..." for line in lines)
    escaped = (s.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for s in short)
    return '"' + "\\n".join(escaped) + '"'
