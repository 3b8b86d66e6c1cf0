"""PMML 4.4: a TreeModel. The first child whose predicate holds is taken, so a chain is siblings."""

import math
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from xml.sax.saxutils import escape

from gpucart.errors import InputError
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.decisions import Among, Decision
from gpucart.export.exported import ExportedTree
from gpucart.export.names import Namer, result_names
from gpucart.export.walk import Walk

_INDENT = "  "
_OPERATORS = {"<=": "lessOrEqual", "<": "lessThan", ">": "greaterThan", ">=": "greaterOrEqual"}
_UNITS = {"date": "days since 1970", "time": "microseconds since 1970, UTC"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def write(exported: ExportedTree) -> Iterator[str]:
    results = result_names(exported)
    namer = Namer([*exported.names, *results])
    target = namer.fresh("target")
    sides: dict[Among, str] = {}
    trimmed = {column: namer.fresh("trimmed") for column in exported.used if column.trimmed}
    nodes = list(_nodes(exported, sides, namer))
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield "<!-- " + "\n     ".join(exported.heading) + " -->"
    yield '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">'
    yield f'  <Header><Application name="gpucart" version="{version("gpucart")}"/></Header>'
    yield from _indented(1, _dictionary(exported, target))
    function = "classification" if exported.classes else "regression"
    yield f'  <TreeModel functionName="{function}" splitCharacteristic="multiSplit">'
    yield "    <MiningSchema>"
    yield from (f'      <MiningField name="{_text(column.name)}"/>' for column in exported.used)
    yield f'      <MiningField name="{target}" usageType="target"/>\n    </MiningSchema>'
    yield from _indented(2, _output(exported, results))
    if sides:
        yield "    <LocalTransformations>"
        for column, name in trimmed.items():
            yield from _indented(3, _trimmed_field(column, name))
        for rule, name in sides.items():
            field = trimmed.get(rule.column, rule.column.name)
            yield from _indented(3, _side_field(rule, field, name))
        yield "    </LocalTransformations>"
    yield from _indented(2, nodes)
    yield "  </TreeModel>\n</PMML>"


def _dictionary(exported: ExportedTree, target: str) -> Iterator[str]:
    """No levels are declared, since PMML would then reject a row with a new one."""
    yield "<DataDictionary>"
    for column in exported.used:
        optype = "categorical" if column.levels else "continuous"
        unit = f" <!-- {_UNITS[column.kind]} -->" if column.kind in _UNITS else ""
        attributes = f'name="{_text(column.name)}" optype="{optype}"'
        opening = f'  <DataField {attributes} dataType="{_data_type(column)}"'
        if _data_type(column) == "string":
            yield f"{opening}/>"
            continue
        yield f"{opening}>{unit}"
        for mark in ["NaN", *map(repr, column.marks)]:  # NaN would be invalid, and not missing
            yield f'    <Value value="{mark}" property="missing"/>'
        yield "  </DataField>"
    yield f'  <DataField name="{target}" {_target_type(exported)}>'
    yield from (f'    <Value value="{_text(label)}"/>' for label in exported.classes)
    yield "  </DataField>\n  </DataDictionary>"


def _output(exported: ExportedTree, results: list[str]) -> Iterator[str]:
    number = 'optype="continuous" dataType="double"'
    fields = [
        f'{_target_type(exported)} feature="predictedValue"',
        'optype="categorical" dataType="string" feature="entityId"',
        *(f'{number} feature="probability" value="{_text(c)}"' for c in exported.probability_of),
    ]
    yield "<Output>"
    for name, attributes in zip(results, fields, strict=True):
        yield f'  <OutputField name="{_text(name)}" {attributes}/>'
    yield "</Output>"


def _trimmed_field(column: Column, name: str) -> Iterator[str]:
    yield f'<DerivedField name="{name}" optype="categorical" dataType="string">'
    field = f'<FieldRef field="{_text(column.name)}"/>'
    yield '  <Apply function="if">'
    yield from (
        f'    <Apply function="{f}">{field}</Apply>' for f in ("isNotMissing", "trimBlanks")
    )
    yield "  </Apply>"
    yield "</DerivedField>"


def _side_field(rule: Among, field: str, name: str) -> Iterator[str]:
    """It is missing for a level in neither list, which no predicate on the level could be."""
    yield f'<DerivedField name="{name}" optype="categorical" dataType="string">'
    yield '  <MapValues outputColumn="answer" dataType="string">'
    yield f'    <FieldColumnPair field="{_text(field)}" column="level"/>'
    yield "    <InlineTable>"
    for answer, levels in (("yes", rule.yes), ("no", rule.no)):
        for level in rule.column.spellings(levels):
            yield f"      <row><level>{_text(level)}</level><answer>{answer}</answer></row>"
    yield "    </InlineTable>"
    yield "  </MapValues>"
    yield "</DerivedField>"


def _nodes(exported: ExportedTree, sides: dict[Among, str], namer: Namer) -> Iterator[str]:
    """Every node has an id, since JPMML would number the others as the leaves are numbered."""
    weight = exported.schema.units.weight
    counts = weight(exported.tree.nodes["weight"])
    yield f'<Node id="root" recordCount="{counts[0]:.15g}">'
    yield f"{_INDENT}<True/>"
    for branch in Walk(exported.decisions).branches():
        indent, leaf = _INDENT * (branch.level + 1), branch.outcome and exported.leaf(branch.child)
        score = f'id="branch{branch.child}" '
        if leaf:
            score = f'id="{leaf.number}" score="{_text(leaf.prediction)}" '
        yield f'{indent}<Node {score}recordCount="{counts[branch.child]:.15g}">'
        predicate = _predicate(branch.decision, sides, namer) if branch.decision else ["<True/>"]
        yield from (indent + _INDENT + line for line in predicate)
        if leaf:
            by_class = weight(exported.tree.class_weight[branch.child])
            shares = zip(exported.probability_of, leaf.probabilities, by_class, strict=False)
            for label, share, count in shares:
                numbers = f'recordCount="{count:.15g}" probability="{share!r}"'
                yield f'{indent}{_INDENT}<ScoreDistribution value="{_text(label)}" {numbers}/>'
            yield f"{indent}</Node>"
        if not branch.decision:
            yield f"{indent.removesuffix(_INDENT)}</Node>"


def _predicate(decision: Decision, sides: dict[Among, str], namer: Namer) -> Iterator[str]:
    yield '<CompoundPredicate booleanOperator="surrogate">'
    for rule in decision.rules:
        if isinstance(rule, Cut):
            field, operator = _text(rule.column.name), _OPERATORS[rule.operator]
            value = "INF" if rule.value == math.inf else _text(rule.value)
            note = f" <!-- {rule.moment} -->" if rule.column.kind in _UNITS else ""
        else:
            if rule not in sides:
                sides[rule] = namer.fresh("among")
            field, operator, value, note = sides[rule], "equal", "yes", ""
        yield f'  <SimplePredicate field="{field}" operator="{operator}" value="{value}"/>{note}'
    yield f"  <{decision.default}/>"
    yield "</CompoundPredicate>"


def _data_type(column: Column) -> str:
    """As a boolean, pypmml would take a missing value for false."""
    return "double" if column.fits_double and column.kind != "boolean" else "string"


def _target_type(exported: ExportedTree) -> str:
    types = {"text": "string", "float": "double", "boolean": "boolean", "integer": "integer"}
    optype = "categorical" if exported.classes else "continuous"
    kind = exported.prediction_type
    if kind == "integer" and not all(-(2**31) <= int(label) < 2**31 for label in exported.classes):
        kind = "text"  # JPMML's integers have 32 bits
    return f'optype="{optype}" dataType="{types[kind]}"'


def _text(value: Label) -> str:
    if isinstance(value, str):
        if _NOT_XML.search(value):
            raise InputError(f"{value!r} holds a character that XML cannot, so PMML cannot either")
        return escape(value, _ENTITIES)
    if value in (math.inf, -math.inf):  # pypmml does not read XML's INF
        raise InputError(f"the level {value} cannot be written in PMML")
    return repr(value).lower()


def _indented(level: int, lines: Iterable[str]) -> Iterator[str]:
    return (_INDENT * level + line for line in lines)
