"""Compare two fitted trees bit for bit. The tests use this too."""

from typing import Any

import numpy as np


def assert_same_table(found: Any, expected: Any) -> None:
    assert found.keys() == expected.keys()
    for name, column in expected.items():
        if column.dtype == object:
            assert found[name].tolist() == column.tolist(), name
        else:
            np.testing.assert_array_equal(found[name], column, err_msg=name, strict=True)
            assert found[name].tobytes() == column.tobytes(), name  # tells 0.0 from -0.0


def assert_same_bits(found: Any, expected: Any) -> None:
    assert_same_table(found.sequence_, expected.sequence_)
    assert_same_table(found.nodes(), expected.nodes())
    assert_same_table(found.depth_table_, expected.depth_table_)
    largest = found.prune(select="largest"), expected.prune(select="largest")
    for table in ("nodes", "competitors", "surrogates"):
        assert_same_table(*(getattr(model, table)() for model in largest))
