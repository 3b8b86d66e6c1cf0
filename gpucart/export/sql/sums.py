"""An ensemble in SQL: a CASE for each tree, added up in order, and then the stages of its link."""

from gpucart.errors import InputError
from gpucart.export.columns import Column
from gpucart.export.ensemble.links import spelled
from gpucart.export.exported import ExportedEnsemble
from gpucart.export.names import Namer
from gpucart.export.sql.base import SqlDialect
from gpucart.export.sql.case import INDENT, TreeCase

# A sum is as deep as it is long, and parsers recurse, so a step adds only this many rounds.
_ROUNDS_PER_STEP = 100
# MariaDB takes 64 steps, PostgreSQL 1,664 columns, and SQLite 127 arguments of MAX.
_MOST_ROUNDS, _MOST_COLUMNS, _MOST_CLASSES = 5000, 1000, 100
_MOST_RULES = 250_000


class SumsOfTrees:
    def __init__(
        self, exported: ExportedEnsemble, sql: SqlDialect, names: dict[Column, str], namer: Namer
    ) -> None:
        _check_size(exported)
        self._exported, self._sql, self._namer = exported, sql, namer
        self.steps: list[dict[str, str]] = []  # the columns that each adds, by name
        estimates = self._link(self._scores(names))
        self.results = [self._prediction(estimates), *estimates[: len(exported.probability_of)]]

    def _scores(self, names: dict[Column, str]) -> list[str]:
        exported, sql = self._exported, self._sql
        scores = [sql.as_result.replace("@", sql.literal(x)) for x in exported.first_scores]
        per_step = _ROUNDS_PER_STEP * exported.model.trees_per_round
        for first in range(0, len(exported.trees), per_step):
            terms = [[score] for score in scores]
            for index in range(first, min(first + per_step, len(exported.trees))):
                decisions, amounts = exported.member(index)
                case = TreeCase(decisions, sql, names)
                for output, by_node in amounts.items():
                    terms[output].append(case.giving(by_node))
            scores = self._step("score", [f"\n{INDENT}+ ".join(added) for added in terms])
        return scores

    def _link(self, scores: list[str]) -> list[str]:
        sql, known = self._sql, {"score": scores}
        calls = {"max": sql.greatest, "floor": "FLOOR(", "two_to": f"POWER({sql.literal(2.0)}, "}
        for name, formula, fold in self._exported.stages:
            if fold:
                folded = (
                    " + ".join(known[formula]) if fold == "sum" else self._largest(known[formula])
                )
                known[name] = self._step(name, [folded]) * len(scores)
            elif formula in known:
                known[name] = known[formula]
            else:
                by_output = (
                    dict(zip(known, row, strict=True)) for row in zip(*known.values(), strict=True)
                )
                values = [spelled(formula, names, calls, sql.literal) for names in by_output]
                known[name] = self._step(name, values)
        return known["estimate"]

    def _prediction(self, estimates: list[str]) -> str:
        exported, sql = self._exported, self._sql
        if not exported.classes:
            return estimates[0]
        pairs = zip(estimates, map(sql.literal, exported.classes), strict=True)
        branches = "".join(f"\n{INDENT * 2}WHEN {share} THEN {label}" for share, label in pairs)
        case = f"CASE {self._largest(estimates)}{branches} END"
        return sql.as_result.replace("@", case) if exported.prediction_type == "float" else case

    def _largest(self, values: list[str]) -> str:
        return f"{self._sql.greatest}{', '.join(values)})" if len(values) > 1 else values[0]

    def _step(self, name: str, values: list[str]) -> list[str]:
        numbers = range(1, len(values) + 1) if len(values) > 1 else [""]
        names = [self._namer.fresh(f"{name}{number}_") for number in numbers]
        self.steps.append(dict(zip(names, values, strict=True)))
        return names


def _check_size(exported: ExportedEnsemble) -> None:
    model, outputs = exported.model, len(exported.first_scores)
    n_steps = -(-model.n_rounds // _ROUNDS_PER_STEP) + len(exported.stages)
    # A tree is written once for each score that it adds to.
    copies = outputs if model.kind == "forest" else 1
    for count, most, what in (
        (model.n_rounds, _MOST_ROUNDS, "rounds"),
        (outputs, _MOST_CLASSES, "classes"),
        (outputs * n_steps, _MOST_COLUMNS, "working columns"),
        (exported.size * copies, _MOST_RULES, "rules, levels and leaves"),
    ):
        if count > most:
            raise InputError(
                f"in SQL this model needs {count:,} {what}, and the limit is {most:,}; "
                "fit fewer or smaller trees, or translate it to python, c, java or onnx"
            )
