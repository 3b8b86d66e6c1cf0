"""Trees to export, each with rows that probe every way through it."""

import warnings
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from click.testing import CliRunner

from gpucart import (
    BoostingClassifier,
    BoostingRegressor,
    CARTClassifier,
    CARTRegressor,
    ForestClassifier,
    ForestRegressor,
    load,
)
from gpucart.cli import commands
from gpucart.errors import UnseenLevelWarning
from gpucart.export import translate
from gpucart.tree.packing import join, pack
from gpucart.tree.records import RIGHT, SUBSET
from tests.support.ensembles import table_for
from tests.support.mixed import as_classes, as_counts, mixed
from tests.support.tables import awkward_analysis, awkward_column, boston, hard_table

LARGEST = {"cv": None, "min_samples_split": 2, "device": "numpy"}

# Each would end a string or a comment, or be expanded, in one of the languages.
HOSTILE = [
    "'); DROP TABLE data; --",
    '"""+print(1)+"""',
    "*/ int x; /*",
    "ends in \\",
    "\\u000a}\\u0022",
    "é\\u0041",
    "??/",
    "line\nbreak\r\ttab",
    "&amp; <!-- ]]> &x %y",
    "`{0}` [b] $1 :a %s ?",
    "\\N \\l",
    "日本語 \U0001f333 \uff5e \u2028",
]
CLASHING = ["NODE", "prediction", "class", "row", "true", "int", "errno", "a b", "a_b", "t", "1st"]
# Among numbers or dates, exported code takes the first for missing, and stops at the second.
GAP_TEXTS = ["", " ", "NA", "?", "#N/A", "n/a", "NULL", "NaN"]
UNREAD_TEXTS = ["13.5%", "$1,618.50", "10:30:00", "6,9", "7 kg", "1/2/1970"]
MOMENTS = pd.to_datetime(
    ["2020-01-01", "2020-01-02T10:00", "2020-01-03T10:00:00.5"], format="ISO8601"
)


@dataclass(frozen=True)
class Case:
    model: Any  # a fitted estimator
    rows: pd.DataFrame

    @property
    def classifies(self):
        return hasattr(self.model, "classes_")

    @property
    def is_tree(self):
        return hasattr(self.model, "prune")

    def code(self, to, **options):
        options = {"probabilities": self.classifies} | options
        return translate(self.model._fitted, to, **options)

    def check(self, results, probabilities_within=0):
        """`results` holds each row's prediction, a tree's NODE, and probabilities, all exact."""
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
            expected = [self.model.predict(self.rows)]
            if self.is_tree:
                expected.append(self.model.apply(self.rows))
            if self.classifies:
                expected += list(self.model.predict_proba(self.rows).T)
        expected = list(zip(*(column.tolist() for column in expected), strict=True))
        assert len(results) == len(expected)

        def agree(found, right):
            pairs = zip(found[2:], right[2:], strict=True)
            close = all(abs(a - b) <= probabilities_within for a, b in pairs)
            return close and tuple(found[:2]) == right[:2]

        wrong = [i for i, result in enumerate(results) if not agree(result, expected[i])]
        assert not wrong, (self.rows.iloc[wrong[0]], results[wrong[0]], expected[wrong[0]])


def probed(model, X, most=300):
    """Rows of X, then the same with values near cuts, with other levels and with holes."""
    rng, X = np.random.default_rng(0), X.reset_index(drop=True)
    X = X.astype(dict.fromkeys(X.select_dtypes("category"), object))
    base = X.iloc[rng.integers(len(X), size=most)].reset_index(drop=True)
    if hasattr(model, "prune"):
        splits = pd.concat([model.nodes().to_pandas(), model.surrogates().to_pandas()])
    else:
        splits = pd.DataFrame(model._fitted.trees.steps).rename(columns={"cut": "threshold"})
    moved = base.copy()
    for j, name in enumerate(X):
        cuts = splits["threshold"][splits["feature"] == j].dropna().to_numpy(float)
        values = X[name].dropna().unique().tolist()
        if len(cuts) and X[name].dtype == float:
            with np.errstate(over="ignore"):
                values = [*cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)]
            values += [np.inf, -np.inf, -0.0]
        elif values and isinstance(values[0], str) and not values[0].isdigit():
            values += [v for text in values[:9] for v in (text.swapcase(), f"{text} ", "new")]
        if values:
            picked = [values[i] for i in rng.integers(len(values), size=most)]
            moved[name] = pd.Series(picked, dtype=X[name].dtype)
    rows = pd.concat([base, moved], ignore_index=True).iloc[::2]
    nullable = {"b": "boolean", "i": "Int64"}
    types = {name: nullable[X[name].dtype.kind] for name in X if X[name].dtype.kind in nullable}
    holes = rng.random(rows.shape) < rng.random((len(rows), 1))
    parts = [part.astype(types) for part in (X, moved, rows)]
    return Case(model, pd.concat([*parts[:2], parts[2].mask(holes)], ignore_index=True))


def grown(X, y, estimator=CARTRegressor, fit=None, **settings):
    return probed(estimator(**LARGEST | settings).fit(X, y, **fit or {}), X)


def by_level(levels):
    """A leaf for each of these values."""
    X = pd.DataFrame({"x": levels})
    return Case(CARTRegressor(**LARGEST, categorical_features=["x"]).fit(X, X.index * 1.0), X)


# Each hour of the night on which New York's clocks show 01:30 twice.
NIGHT = pd.date_range("2024-11-03 03:30:00.5", periods=6, freq="h", tz="UTC")


@cache
def with_times(zone):
    """Times as a number, as a category and as a category of midnights. Each moves the leaf."""
    places = np.indices([6, 3, 3]).reshape(3, -1)
    kinds = {"at": NIGHT.tz_convert(None), "shift": MOMENTS, "day": MOMENTS.normalize()}
    pairs = zip(kinds.items(), places, strict=True)
    X = pd.DataFrame({name: times.tz_localize(zone)[i] for (name, times), i in pairs})
    settings = {"categorical_features": ["shift", "day"], "max_surrogates": 0}
    return Case(grown(X, np.arange(len(X)), **settings).model, X)


def hard(name, estimator=CARTRegressor):
    frame = hard_table(name)
    return grown(frame.drop(columns="y"), frame["y"], estimator)


def _classes(labels, **settings):
    X, y = mixed(120, 1)
    codes = np.unique(as_classes(y, len(labels)), return_inverse=True)[1]
    return grown(X, np.array(labels)[codes], CARTClassifier, max_depth=4, **settings)


def _rates():
    X, y = mixed(150, 2)
    events, exposure = as_counts(y)
    return grown(X, events, fit={"exposure": exposure}, criterion="poisson", max_depth=3)


def _absent_level():
    """Under `x <= 0.5` the split on shop never saw c, which must follow the surrogate z."""
    X = pd.DataFrame(
        {"x": [0.0] * 6 + [1.0] * 3, "shop": [*"aaaabbccc"], "z": [1.0, 1, 1, 1, 2, 2, 1, 2, 2]}
    )
    model = CARTRegressor(**LARGEST).fit(X, [1, 1, 1, 1, 5, 5, 90, 90, 90])
    rows = pd.DataFrame({"x": 0.0, "shop": "c", "z": [1, 2, np.nan]})
    assert model.predict(rows).tolist() == [1, 5, 1]
    return Case(model, rows)


def _levels(**columns):
    """Each column is a category with these levels, and all of them matter."""
    rng = np.random.default_rng(3)
    n = max(100, 2 * max(map(len, columns.values())))
    codes = {name: rng.permutation(n) % len(levels) for name, levels in columns.items()}
    X = pd.DataFrame({name: np.array(columns[name])[codes[name]] for name in columns})
    y = sum(rng.normal(size=n)[code] for code in codes.values())
    return grown(X, y, categorical_features=list(X), max_depth=4 if n == 100 else 2)


def _codes():
    """The rows spell each code as a spreadsheet or a data frame might."""
    codes = ["007", "010", "90210", "0"]
    model = CARTRegressor(**LARGEST).fit(pd.DataFrame({"zip": codes}), [1, 8, 2, 4])
    rows = pd.DataFrame({"zip": [*codes, "7", "10", "7.0", "10.0", "90210.0", "0.0", "8", None]})
    assert model.predict(rows[4:10]).tolist() == [1, 8, 1, 8, 2, 4]
    return Case(model, rows)


@cache
def from_a_file(*lines):
    """The tree that the command line fits to these lines, whose last column is y."""
    with TemporaryDirectory() as folder, chdir(folder):
        Path("d.csv").write_text("\n".join(lines), encoding="utf-8")
        options = "--target y --task regression --cv 0 --min-samples-split 2 --device numpy"
        result = CliRunner().invoke(commands, f"fit d.csv {options} --out m.cart")
        assert result.exit_code == 0, result.output
        return load("m.cart").set_params(device="numpy")


def with_notations():
    """Its file had decimal commas, percentages, clock times and a word of its own for gaps."""
    rows = (f"{i + 1}.250,5;{i},5%;{i + 1}:30;{i},5" for i in range(8))
    model = from_a_file("pay;rate;start;y", *rows, "#WERT!;9%;9:45;9,5")
    return Case(model, pd.DataFrame({"pay": [1250.5, 8.125, None], "rate": 0.08, "start": 2.5}))


def _padded():
    """Spaces around a file's cells do not count, nor how it stores accents."""
    woods = ["oak", "oak 2", "elm", "é", *(f"w{i}" for i in range(70))]
    model = from_a_file("wood, y", *[f" {w}, {i % 4}.5" for i, w in enumerate(woods)] * 2)
    rows = [form.format(w) for w in [*woods[:8], "e\u0301", "oa", ""] for form in ("{}", "  {} ")]
    rows = pd.DataFrame({"wood": [*rows, None]})
    assert model.predict(rows[:8]).tolist() == [0.5, 0.5, 1.5, 1.5, 2.5, 2.5, 3.5, 3.5]
    return Case(model, rows)


def _other_precision():
    """Levels that were fitted as float64 come as float32, and the other way round."""
    wide = np.array([1.1, 1.2, 2.3])[np.indices([3, 3]).reshape(2, -1)]
    narrow = wide.astype(np.float32)
    X = pd.DataFrame({"a": wide[0], "b": narrow[1]})
    model = CARTRegressor(**LARGEST, categorical_features=["a", "b"]).fit(X, X.index)
    rows = pd.DataFrame({"a": narrow[0].astype(float), "b": wide[1]})
    assert model.predict(rows).tolist() == list(X.index)
    return Case(model, rows)


def _named(names):
    rng = np.random.default_rng(4)
    y = rng.normal(size=60)
    X = pd.DataFrame(y[:, None] + rng.normal(size=(60, len(names))), columns=names)
    case = grown(X, y, max_depth=3, max_surrogates=100)
    assert (case.model.feature_importances_ > 0).all()
    return case


def _doubles():
    rng = np.random.default_rng(5)
    edges = [-np.inf, -1.7976931348623157e308, -5e-324, 0, 5e-324, 1e-323, 1e-310, 1.7e308, np.inf]
    x = np.unique([*edges, *np.concatenate([awkward_column(rng, 5) for _ in range(30)])])
    return grown(pd.DataFrame({"x": x}), rng.normal(size=len(x)) * 1e-300)


def _narrow_types():
    """An engine must not round the cut to the column's type, nor keep a long integer whole."""
    single = np.float32(0.1) + np.arange(8, dtype=np.float32) * np.spacing(np.float32(0.1))
    X = pd.DataFrame({"single": np.tile(single, 4), "long": 2**60 + 256 * (np.arange(32) // 8)})
    model = CARTRegressor(**LARGEST).fit(X, np.arange(32.0))
    return Case(model, pd.concat([X, X.assign(long=X["long"] + 1)], ignore_index=True))


def _dates():
    rng = np.random.default_rng(6)
    days, ticks = rng.integers(-6, 6, (2, 80))
    X = pd.DataFrame(
        {
            "day": np.datetime64("1970-01-01", "us") + days.astype("m8[D]"),
            "at": np.datetime64("2024-02-29T12:00:00", "us") + ticks.astype("m8[us]"),
        }
    )
    return grown(X, 20.0 * days + ticks + 30 * (ticks > 0))


def _marks():
    """As after `gpucart fit --missing`, with codes at either end and among the values."""
    X, y = mixed(150)
    X = pd.concat([X.select_dtypes(float).iloc[:, :2], _dates().rows[:150]], axis=1)
    rows = grown(X, y + X["day"].dt.day.fillna(0) % 3 + X["at"].dt.microsecond.fillna(0) % 4)
    codes = dict.fromkeys(X, (-999.0, 0.5, 999.0))
    codes["day"] = "0001-01-01", "1970-01-02", "9999-12-31"
    codes["at"] = "0001-01-01", "2024-02-29 12:00:00", "9999-12-31"
    rng, marked, marks = np.random.default_rng(7), rows.rows.copy(), []
    for name, values in codes.items():
        marks += [f"{name}={value}" for value in values]
        picked = rng.choice(np.array(values, X[name].dtype), len(marked))
        marked[name] = marked[name].mask(rng.random(len(marked)) < 0.3, picked)
    fitted = rows.model._fitted
    schema = replace(fitted.schema, columns=replace(fitted.schema.columns, marks=tuple(marks)))
    return Case(rows.model._with(replace(fitted, schema=schema)), marked)


def _present_or_missing():
    """Each split sends all values left, and only the missing right."""
    places = np.indices([2] * 4).reshape(4, -1)
    values = {"x": [0.0, 1], "shop": ["a", "b"], "day": MOMENTS[:2].normalize(), "at": MOMENTS[:2]}
    pairs = zip(values.items(), places, strict=True)
    X = pd.DataFrame({name: pd.Series(both)[i].array for (name, both), i in pairs})
    example = grown(X, X.index * 1.0, max_surrogates=0)
    tree = example.model._fitted.tree
    for node in tree.shape.inner:
        split = tree.nodes[node]
        split["default_side"] = RIGHT
        if split["kind"] == SUBSET:
            tree.levels[int(split["cut"]) + 1 :][:2] &= ~1
        else:
            split["cut"] = np.inf
    vars(tree).pop("routes", None)
    assert set(example.model.apply(X)) == {1}
    assert len(set(example.model.apply(example.rows))) > 12
    return example


def _bushy():
    """Complete to depth 10, which is more than SQL Server nests, and many methods in Java."""
    x = np.arange(1024.0)
    return grown(pd.DataFrame({"x": x}), x)


def _random(seed):
    classify, fit, settings = awkward_analysis(seed, 80)
    X = pd.DataFrame(fit.pop("X").astype(float)).add_prefix("x")
    settings |= {"cv": None, "device": "numpy"}
    model = (CARTClassifier if classify else CARTRegressor)(**settings).fit(X, **fit)
    return probed(model, X, 60)


def as_forest(example):
    """The example's tree and its top, as a forest that reads the same columns."""
    kind = ForestClassifier if example.classifies else ForestRegressor
    tree = example.model._fitted
    n_columns, n_outputs = tree.schema.columns.count, max(tree.tree.class_weight.shape[1], 1)
    members = tree.tree, tree.tree.with_splits(tree.tree.shape.depth[tree.tree.shape.inner] < 2)
    forest = kind(n_estimators=1, device="numpy").fit([[0], [1]], [0, 1])
    fitted = replace(
        forest._fitted,
        schema=tree.schema,
        trees=join([pack(member, n_columns).tree for member in members]),
        root=forest._fitted.root._replace(estimate=np.zeros(n_outputs)),
    )
    return Case(forest._with(fitted), example.rows)


def _ensemble(kind, n_classes=3, scale=1.0, **settings):
    X, y = table_for(kind, 120, n_classes=n_classes)
    y = np.abs(y) if "loss" in settings else y
    settings = {"n_estimators": 5, "max_depth": 3, "device": "numpy"} | settings
    return probed(kind(**settings).fit(X, y if scale == 1 else y * scale), X, 60)


# The first is long enough for SQL to sum it in two steps. In the second, odds pass e to the 700.
_STUMPS = {"max_depth": 1, "max_surrogates": 0, "n_estimators": 103}
_ENSEMBLES = {
    "boosted_stumps": lambda: _ensemble(BoostingClassifier, 2, **_STUMPS),
    "boosted_certainty": lambda: _certain(_ensemble(BoostingClassifier)),
    "boosted_classes": lambda: _ensemble(BoostingClassifier, learning_rate=1.0),
    "boosted_briefly": lambda: _ensemble(BoostingClassifier, 2, n_estimators=3, max_depth=1),
    "boosted": lambda: _ensemble(BoostingRegressor),
    "boosted_rates": lambda: _ensemble(BoostingRegressor, loss="tweedie"),
    "boosted_subnormals": lambda: _ensemble(BoostingRegressor, scale=1e-315),
    "forest": lambda: _ensemble(ForestRegressor, n_estimators=7),
    "forest_near_overflow": lambda: _ensemble(ForestRegressor, scale=1e306),
    "forest_classes": lambda: _ensemble(ForestClassifier, max_depth=None, n_estimators=4),
    **{
        f"{name}_forest": lambda name=name: as_forest(case(name))
        for name in [
            "root_only",
            "root_only_classes",
            "boolean_classes",
            "integer_classes",
            "float_classes",
            "hostile_classes",
            "absent_level",
            "codes",
            "padded",
            "other_precision",
            "hostile_levels",
            "near_levels",
            "typed_levels",
            "long_lists",
            "clashing_names",
            "doubles",
            "dates",
            "marks",
            "present_or_missing",
        ]
    },
}


def repeated(example, times):
    """A larger ensemble, with each of this one's trees so many times."""
    fitted = example.model._fitted
    singles = [fitted.trees.part(i, i + 1) for i in range(len(fitted.trees))]
    return Case(example.model._with(replace(fitted, trees=join(singles * times))), example.rows)


def _certain(example):
    fitted = example.model._fitted
    trees = replace(fitted.trees, amounts=fitted.trees.amounts * 10_000)
    example = Case(example.model._with(replace(fitted, trees=trees)), example.rows)
    assert 0 < example.model.predict_proba(example.rows).min() < 1e-303
    return example


_BUILDERS = {
    "boston": lambda: probed(CARTRegressor(**LARGEST).fit(*boston()).prune(8), boston()[0]),
    "mixed": lambda: grown(*mixed(200, n_levels=9), max_depth=5),
    "root_only": lambda: grown(*mixed(20), max_depth=0),
    "root_only_classes": lambda: grown(mixed(4)[0], [*"abab"], CARTClassifier, max_depth=0),
    "costs": lambda: _classes([*"pqr"], priors="equal", costs={"p": {"q": 9, "r": 9}}),
    "boolean_classes": lambda: _classes([False, True]),
    "integer_classes": lambda: _classes([-(2**63), 7, 2**62 + 1]),
    "float_classes": lambda: _classes([0.1, 2.0]),
    "hostile_classes": lambda: _classes(HOSTILE[:8]),
    "rates": _rates,
    "absent_level": _absent_level,
    "codes": _codes,
    "padded": _padded,
    "other_precision": _other_precision,
    "hostile_levels": lambda: _levels(text=HOSTILE),
    "near_levels": lambda: _levels(text=["a", "A", "a ", " a", "", "é", "e\u0301", "NaN", "null"]),
    "typed_levels": lambda: _levels(
        flag=[False, True], code=[-1, 0, 7], share=[0.1, 0, 1e-7], key=[2**62, 2**62 + 1, 3]
    ),
    "long_lists": lambda: _levels(
        text=[f"{c}{i}" for c in "\uff5e\U0001f333" for i in range(60)], code=range(-60, 60)
    ),
    "hostile_names": lambda: _named(HOSTILE),
    "clashing_names": lambda: _named(CLASHING),
    "doubles": _doubles,
    "narrow_types": _narrow_types,
    "dates": _dates,
    "marks": _marks,
    "present_or_missing": _present_or_missing,
    "bushy": _bushy,
    "deep_chain": lambda: hard("deep_chain", CARTClassifier),
    **{
        name: lambda name=name: hard(name)
        for name in ("awkward_names", "adjacent_doubles", "surrogate", "levels_named_na")
    },
    **{f"random_{seed}": lambda seed=seed: _random(seed) for seed in range(4)},
}
TREES, ENSEMBLES = list(_BUILDERS), list(_ENSEMBLES)
CASES = TREES + ENSEMBLES


@cache
def case(name):
    return (_BUILDERS | _ENSEMBLES)[name]()
