"""Java 8. The tables are text, read when the class loads.

An array's literal is code, of which a method holds 64 KB, and each of its numbers would take a
place among the class's 65,535 constants. A string takes one for 64 KB of text.
"""

from collections.abc import Iterable, Iterator

from gpucart.export import java
from gpucart.export.braces import INDENT, link_statements
from gpucart.export.columns import Column
from gpucart.export.ensemble.steps import LEGEND, step_tables
from gpucart.export.exported import ExportedEnsemble
from gpucart.export.lines import filled

_STRING_BYTES, _COLUMNS_PER_METHOD = 60_000, 100
_WALKER = """
    private static void addTrees(double[] values, double[] score) {
        for (int at : TABLES.roots) {
            while (at >= 0) at = next(at, values[TABLES.steps[5 * at]]);
            int entry = ~at;
            for (; TABLES.scores[entry] < 0; entry++) {
                score[~TABLES.scores[entry]] += TABLES.amounts[entry];
            }
            score[TABLES.scores[entry]] += TABLES.amounts[entry];
        }
    }

    private static int next(int at, double value) {
        int[] steps = TABLES.steps, subsets = TABLES.subsets;
        int subset = steps[5 * at + 1], low = steps[5 * at + 2], high = steps[5 * at + 3];
        if (Double.isNaN(value)) return steps[5 * at + 4];
        if (subset < 0) return value <= TABLES.cuts[at] ? low : high;
        int key = 2 * (int) value, stop = subset + 1 + subsets[subset];
        int place = java.util.Arrays.binarySearch(subsets, subset + 1, stop, key);
        if (place >= 0) return low;
        return ~place < stop && subsets[~place] == key + 1 ? high : steps[5 * at + 4];
    }

    private static double code(int column, String level) {
        return TABLES.codes.get(column).getOrDefault(level, Double.NaN);
    }

    private static double code(int column, double level) {
        return TABLES.codes.get(column).getOrDefault(level + 0.0, Double.NaN);  // -0.0 becomes 0.0
    }

    private static double unless(double value, double... marks) {
        for (double mark : marks) {
            if (value == mark) return Double.NaN;
        }
        return value;
    }

    /** In the text, a count comes before each table, and a length before each level. */
    private static final class Tables {
        final java.util.List<java.util.Map<Object, Double>> codes = new java.util.ArrayList<>();
        final int[] roots, subsets, steps, scores;
        final double[] cuts, amounts;
        private String text;
        private int at;

        Tables(String... parts) {
            text = String.join("", parts);
            for (int columns = integer(); columns > 0; columns--) {
                java.util.Map<Object, Double> levels = new java.util.HashMap<>();
                for (int count = integer(); count > 0; count--) levels.put(level(), number());
                codes.add(levels);
            }
            roots = integers();
            subsets = integers();
            cuts = new double[integer()];
            steps = new int[5 * cuts.length];
            for (int i = 0; i < steps.length; i++) {
                if (i % 5 == 0) cuts[i / 5] = number();
                steps[i] = integer();
            }
            amounts = new double[integer()];
            scores = new int[amounts.length];
            for (int i = 0; i < amounts.length; i++) {
                amounts[i] = number();
                scores[i] = integer();
            }
            text = null;
        }

        /** Text, or a number if its length is given as -1. */
        private Object level() {
            int length = integer();
            return length < 0 ? (Object) number() : word(at + length);
        }

        private int[] integers() {
            int[] values = new int[integer()];
            for (int i = 0; i < values.length; i++) values[i] = integer();
            return values;
        }

        private int integer() {
            return Integer.parseInt(word(text.indexOf(' ', at)));
        }

        private double number() {
            return Double.parseDouble(word(text.indexOf(' ', at)));
        }

        private String word(int end) {
            String word = text.substring(at, end);
            at = end + 1;
            return word;
        }
    }
"""
_CALLS = {"max": "Math.max(", "floor": "Math.floor(", "two_to": "Math.scalb(1.0, (int) "}


def write(exported: ExportedEnsemble, name: str = "Model") -> Iterator[str]:
    exported.check_table_size("Java")
    fields, used = java.checked_fields(exported, name), exported.used
    yield from java.declarations(exported, name, fields)
    firsts = range(0, len(used), _COLUMNS_PER_METHOD)
    body = [f"double[] values = new double[{len(used)}];"]
    body += [f"readFrom{first}(row, values);" for first in firsts]
    body += [f"double[] score = {{{', '.join(map(repr, exported.first_scores))}}};"]
    body += ["addTrees(values, score);"]
    body += link_statements(exported, "double[] {} = new double[{}];", _CALLS)
    prediction = "CLASSES[best]" if exported.classes else "estimate[0]"
    arguments = f"{prediction}, estimate" if exported.probability_of else prediction
    body += [f"return new Result({arguments});"]
    yield from _method("public static Result predict(Row row)", body)
    for first in firsts:
        columns = enumerate(used[first : first + _COLUMNS_PER_METHOD], first)
        body = [f"values[{j}] = {_value(j, column, fields[column])};" for j, column in columns]
        yield from _method(f"private static void readFrom{first}(Row row, double[] values)", body)
    if any(column.trimmed for column in used):
        yield java.TRIMMED
    yield _WALKER
    yield from (f"{INDENT}// {line}" for line in LEGEND)
    yield f"{INDENT}private static final Tables TABLES = new Tables("
    yield from _strings(_text(exported))
    yield f"{INDENT});\n}}"


def _method(signature: str, body: Iterable[str]) -> Iterable[str]:
    return f"\n{INDENT}{signature} {{", *(INDENT * 2 + line for line in body), f"{INDENT}}}"


def _value(number: int, column: Column, field: str) -> str:
    """A number, or a level's code. NaN if it is missing."""
    value = f"row.{field}"
    if column.kind == "boolean":
        value = f"{value} == null ? Double.NaN : {value} ? 1 : 0"
    if column.levels:
        return f"code({number}, {f'trimmed({value})' if column.trimmed else value})"
    if column.kind != "number":
        value = f"{value} == null ? Double.NaN : {java.ticks(column, value)}"
    return f"unless({value}, {', '.join(map(repr, column.marks))})" if column.marks else value


def _text(exported: ExportedEnsemble) -> Iterator[str]:
    """The lines that `Tables` reads."""
    yield str(len(exported.used))
    for column in exported.used:
        yield str(len(column.codes))
        for level, code in column.codes.items():
            if isinstance(level, str):
                java.check_text(level)
                yield f"{len(level.encode('utf-16-le', 'surrogatepass')) // 2} {level} {code}"
            else:
                yield f"-1 {level + 0.0} {code}".replace("inf", "Infinity")
    tables = step_tables(exported.trees, exported.used)
    for values in (tables.roots, tables.subsets):
        yield from filled(map(str, [len(values), *values.tolist()]), 16)
    yield str(len(tables.cut))
    yield from filled(tables.step_rows(" "), 16)
    yield str(len(tables.amounts))
    yield from filled(tables.entry_rows(" "), 16)


def _strings(lines: Iterable[str]) -> Iterator[str]:
    """Arguments, each a sum of literals that the compiler makes one constant of."""
    size, last = 0, '""'
    for line in lines:
        literal = java.quoted(f"{line} ")  # no shorter than its bytes in the class file
        starts_anew = size + len(literal) > _STRING_BYTES
        size = len(literal) + (0 if starts_anew else size)
        yield f"{INDENT * 2}{last}{',' if starts_anew else ' +'}"
        last = literal
    yield INDENT * 2 + last
