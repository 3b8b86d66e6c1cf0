"""C99. The tables are static arrays."""

from collections.abc import Iterable, Iterator

from gpucart.export import c
from gpucart.export.braces import INDENT, fields_of, link_statements
from gpucart.export.columns import Column
from gpucart.export.ensemble.steps import LEGEND, step_tables
from gpucart.export.exported import ExportedEnsemble
from gpucart.export.lines import filled

# A fused multiply-add rounds once, where gpucart rounds twice.
_UNFUSED = """
#if defined(__GNUC__) && !defined(__clang__)
__attribute__((optimize("fp-contract=off")))
#elif defined(_MSC_VER) && !defined(__clang__)
#pragma fp_contract(off)
#else
#pragma STDC FP_CONTRACT OFF
#endif"""
_CODE = """
static double {name}_code(const void *value, const void *sorted, size_t count, size_t size,
                          int (*order)(const void *, const void *), const int *codes) {{
    const char *found = value ? (const char *)bsearch(value, sorted, count, size, order) : NULL;
    return found ? codes[(size_t)(found - (const char *)sorted) / size] : (double)NAN;
}}"""
_WALKER = """
static int {name}_next(const struct {name}_step *step, double value) {{
    if (isnan(value)) return step->missing;
    if (step->subset < 0) return value <= step->cut ? step->low : step->high;
    const int *level = {name}_subsets + step->subset + 1;
    for (int count = level[-1], half; (half = count / 2); count -= half) {{
        if (level[half] / 2 <= value) level += half;
    }}
    return *level / 2 != value ? step->missing : *level % 2 ? step->high : step->low;
}}

static void {name}_add_trees(const double *values, double *score) {{
    for (size_t tree = 0; tree < sizeof {name}_roots / sizeof(int); tree++) {{
        int at = {name}_roots[tree];
        while (at >= 0) at = {name}_next({name}_steps + at, values[{name}_steps[at].column]);
        const struct {name}_entry *entry = {name}_entries + ~at;
        for (; entry->score < 0; entry++) score[~entry->score] += entry->amount;
        score[entry->score] += entry->amount;
    }}
}}"""
_CALLS = {"max": "fmax(", "floor": "floor(", "two_to": "ldexp(1.0, (int)"}
_KEYS = {"code": "isnan({0}) ? NULL : &{0}", "text": "{0} ? &{0} : NULL", "padded": "{0}"}


def write(exported: ExportedEnsemble, name: str = "model") -> Iterator[str]:
    exported.check_table_size("C")
    fields, tables = fields_of(exported, name), step_tables(exported.trees, exported.used)
    yield from c.declarations(exported, name, fields)
    yield ""
    yield from (f"// {line}" for line in LEGEND)
    yield f"struct {name}_step {{ double cut; int column, subset, low, high, missing; }};"
    yield f"struct {name}_entry {{ double amount; int score; }};"
    yield from _array(f"int {name}_roots", map(str, tables.roots.tolist()))
    yield from _array(f"int {name}_subsets", map(str, tables.subsets.tolist()))
    steps = (f"{{{row}}}".replace("Infinity", "INFINITY") for row in tables.step_rows(", "))
    yield from _array(f"struct {name}_step {name}_steps", steps)
    yield from _array(
        f"struct {name}_entry {name}_entries", map("{{{}}}".format, tables.entry_rows(", "))
    )
    if categories := [column for column in exported.used if column.levels]:
        yield from (
            c.ORDERS[k].format(name=name) for k in sorted(set(map(c.search_for, categories)))
        )
        yield _CODE.format(name=name)
    for column in categories:
        codes = column.codes
        kind = "double" if column.fits_double else "char *const"
        yield from _array(f"{kind} {name}_levels_{fields[column]}", c.sorted_items(column, codes))
        yield from _array(f"int {name}_codes_{fields[column]}", map(str, codes.values()))
    yield _WALKER.format(name=name)
    yield from _predict(exported, name, fields)


def _predict(exported: ExportedEnsemble, name: str, fields: dict[Column, str]) -> Iterator[str]:
    yield _UNFUSED
    yield f"struct {name}_result {name}_predict(const struct {name}_row *row) {{"
    values = [_value(column, name, fields[column]) for column in exported.used]
    body = [] if values else ["(void)row;"]
    body += ["const double values[] = {", *(f"{INDENT}{v}," for v in values or ["0"]), "};"]
    body += [f"double score[] = {{{', '.join(map(repr, exported.first_scores))}}};"]
    body += [f"{name}_add_trees(values, score);"]
    body += link_statements(exported, "double {}[{}];", _CALLS)
    body += [f"struct {name}_result result;"]
    if exported.classes:
        labels = ", ".join(c.label(exported, label) for label in exported.classes)
        body += [f"static {c.type_of_prediction(exported)}const classes[] = {{{labels}}};"]
    body += [f"result.prediction = {'classes[best]' if exported.classes else 'estimate[0]'};"]
    if exported.probability_of:
        body += ["memcpy(result.probabilities, estimate, sizeof estimate);"]
    yield from (INDENT + line for line in [*body, "return result;"])
    yield "}"


def _value(column: Column, name: str, field: str) -> str:
    """A number, or a level's code. NAN if it is missing."""
    value = f"row->{field}"
    if column.levels:
        kind, levels = c.search_for(column), f"{name}_levels_{field}"
        table = f"{levels}, {len(column.codes)}, sizeof *{levels}"
        key = _KEYS[kind].format(value)
        return f"{name}_code({key}, {table}, {name}_{kind}_order, {name}_codes_{field})"
    marked = " || ".join(f"{value} == {mark!r}" for mark in column.marks)
    return f"{marked} ? (double)NAN : {value}" if marked else value


def _array(declared: str, items: Iterable[str]) -> Iterator[str]:
    yield f"\nstatic const {declared}[] = {{"
    yield from (INDENT + line for line in filled((f"{item}," for item in items), len(INDENT)))
    yield "};"
