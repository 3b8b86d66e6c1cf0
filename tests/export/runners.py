"""Run exported programs on a case's rows. Each gives by row what `Case.check` takes."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from gpucart.export.columns import column_of
from tests.support.programs import package, program


def columns_of(example):
    columns = example.model._fitted.schema.columns
    return [column_of(columns, j) for j in range(example.rows.shape[1])]


def plain_rows(example):
    """With only doubles, text and None, as the manual tells callers of C to pass them."""

    def plain(value, column):
        if pd.isna(value):
            return None
        if column.kind in ("date", "time"):
            return float(np.datetime64(value, "D" if column.kind == "date" else "us").astype(int))
        return float(value) if column.fits_double else str(value)

    columns = [[plain(v, c) for v in example.rows[c.name].tolist()] for c in columns_of(example)]
    return list(zip(*columns, strict=True))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:2000]
    return done.stdout


def in_python(example, rows=None):
    names = {}
    exec(example.code("python"), names)
    leaves = map(names["predict"], example.rows.to_dict("records") if rows is None else rows)
    return [(*leaf[: 1 + example.is_tree], *getattr(leaf, "probabilities", ())) for leaf in leaves]


def in_c(example, folder, *flags):
    (folder / "tree.c").write_text(example.code("c", name="tree"), encoding="ascii")
    strict = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"
    run(
        program("gcc"),
        *strict,
        *flags,
        "-shared",
        "-fPIC",
        "tree.c",
        "-o",
        "tree.so",
        "-lm",
        cwd=folder,
    )
    doubles = [column.fits_double for column in columns_of(example)]
    kind = example.model.classes_.dtype.kind if example.classifies else "f"
    label = {"f": ctypes.c_double, "i": ctypes.c_longlong, "b": ctypes.c_int}
    n_classes = len(example.model.classes_) if example.classifies else 0

    class Row(ctypes.Structure):
        _fields_ = [
            (f"x{j}", ctypes.c_double if d else ctypes.c_char_p) for j, d in enumerate(doubles)
        ]

    class Leaf(ctypes.Structure):
        _fields_ = (
            ("prediction", label.get(kind, ctypes.c_char_p)),
            *[("node", ctypes.c_int)] * example.is_tree,
            *((f"p{k}", ctypes.c_double) for k in range(n_classes)),
        )

    predict = ctypes.CDLL(str(folder / "tree.so")).tree_predict
    predict.restype, results = Leaf, []
    for row in plain_rows(example):
        values = [
            (np.nan if v is None else v) if double else (v if v is None else v.encode())
            for v, double in zip(row, doubles, strict=True)
        ]
        leaf = predict(ctypes.byref(Row(*values)))
        fields = (getattr(leaf, name) for name, _ in Leaf._fields_)
        results.append([v.decode() if isinstance(v, bytes) else v for v in fields])
    return results


def onnx_session(example):
    onnx, runtime = package("onnx"), package("onnxruntime")
    code, options = example.code("onnx"), runtime.SessionOptions()
    onnx.checker.check_model(code, full_check=True)
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(code, options, providers=["CPUExecutionProvider"])


def in_onnx(example):
    feeds = {}
    for column, values in zip(
        columns_of(example), zip(*plain_rows(example), strict=True), strict=True
    ):
        gap = "?" if "" in column.levels else ""
        texts = [gap if value is None else value for value in values]
        feeds[column.name] = (
            np.array(values, float) if column.fits_double else np.array(texts, object)
        )
    return as_rows(onnx_session(example).run(None, feeds))


def as_rows(outputs):
    columns = [column.tolist() for output in outputs for column in np.atleast_2d(output.T)]
    return list(zip(*columns, strict=True))


def in_java(examples, folder):
    """All in one run of the compiler and one of the machine, which are slow to start."""
    names = [f"Tree{i}" for i in range(len(examples))]
    for name, example in zip(names, examples, strict=True):
        (folder / f"{name}.java").write_text(example.code("java", name=name), encoding="ascii")
        rows = (",".join(map(_cell, row)) for row in plain_rows(example))
        (folder / f"{name}.in").write_text("\n".join(rows))
    sources = Path(__file__).with_name("Score.java"), *(f"{name}.java" for name in names)
    quick = "-XX:TieredStopAtLevel=1"
    run(
        program("javac"),
        f"-J{quick}",
        "--release",
        "8",
        "-Xlint:all,-options",
        "-d",
        ".",
        *sources,
        cwd=folder,
    )
    run(program("java"), quick, "-cp", ".", "Score", *names, cwd=folder)
    outputs = ((folder / f"{name}.out").read_text().splitlines() for name in names)
    return [[list(map(_value, line.split(","))) for line in lines] for lines in outputs]


def _cell(value):
    if isinstance(value, str):
        return "t" + value.encode().hex()
    return "-" if value is None else repr(value).replace("inf", "Infinity")


def _value(cell):
    if cell.startswith("'"):
        return bytes.fromhex(cell[1:]).decode()
    if cell in ("true", "false"):
        return cell == "true"
    return float(cell) if "." in cell else int(cell)
