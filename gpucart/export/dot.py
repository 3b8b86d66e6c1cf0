"""Graphviz DOT: a drawing of the tree, with each split's surrogates under it."""

from collections.abc import Iterator

from gpucart.export.source import Leaf, Source
from gpucart.export.walk import Walk
from gpucart.report.node_text import surrogates_of
from gpucart.report.rule_text import Phrasing
from gpucart.text import counted, listed, literal, number

_MOST_CLASSES, _LONGEST_LINE = 8, 200


def write(source: Source) -> Iterator[str]:
    counts = source.tree.nodes["n"].tolist()
    phrasing = Phrasing(source.model)
    yield f"// {source.heading[0]}"
    yield "digraph tree {"
    yield '  graph [ordering=out];\n  node [shape=box, fontname="Helvetica"];'
    yield '  edge [fontname="Helvetica"];'
    for step in Walk(source, left_first=True).steps():
        if question := step.question:
            split = source.tree.nodes[step.split]
            first, *surrogates = map(phrasing.side, [split, *surrogates_of(source.model, split)])
            lines = [first, *(f"if missing: {rule}" for rule in surrogates)]
            lines += [
                f"if missing: {'yes' if question.default else 'no'}",
                counted(counts[step.split], "row"),
            ]
            yield f"  n{step.split} [label={_label(lines)}];"
            right = step.child + int(source.tree.shape.size[step.child])
            yield f'  n{step.split} -> n{step.child} [label=" yes"];'
            yield f'  n{step.split} -> n{right} [label=" no"];'
        if isinstance(leaf := step.outcome, Leaf):
            value = literal(leaf.prediction) if source.classes else number(float(leaf.prediction))
            shares = zip(source.probability_of, leaf.probabilities, strict=True)
            lines = [f"NODE {leaf.number}", value, counted(counts[step.child], "row")]
            if likely := [f"{c} {p:.1%}" for c, p in sorted(shares, key=lambda s: -s[1]) if p]:
                lines.append(listed(likely, _MOST_CLASSES))
            yield f"  n{step.child} [label={_label(lines)}, style=rounded];"
    yield "}"


def _label(lines: list[str]) -> str:
    """Graphviz expands backslash codes and HTML entities, and limits the length of a string."""
    short = (line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..." for line in lines)
    escaped = (s.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for s in short)
    return '"' + "\\n".join(escaped) + '"'
