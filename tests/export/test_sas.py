"""SAS is not to be had, so its code is only compared with text."""

import re

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTClassifier, CARTRegressor
from gpucart.export import translate
from tests.export.cases import LARGEST, case, grown

STEP = """\
options validvarname=any;

data scored;
  set 'lib'n.'sales'n;
  if _n_ = 1 and vtype('day'n) = 'C' then do;
    put 'ERROR: Column day must be numeric, but holds text.'; abort; end;
  select;
    when (coalesce(
        ifn(missing('day'n), ., 'day'n <= '02JAN2020'd),
        ifn('it''s'n in ('&a', '620a'x), 1,
          ifn('it''s'n in ('c'), 0, .)),
        1))
      select;
        when (coalesce(
            ifn('it''s'n in ('&a'), 1,
              ifn('it''s'n in ('620a'x), 0, .)),
            1)) do; PREDICTION = 1.0; NODE = 1; end;
        otherwise do; PREDICTION = 2.0; NODE = 2; end;
      end;
    otherwise do; PREDICTION = 9.0; NODE = 3; end;
  end;
run;
"""


def test_data_step():
    days = pd.to_datetime(["2020-01-01", "2020-01-01", "2020-01-03"])
    X = pd.DataFrame({"day": days.repeat(2), "it's": pd.Series(["&a", "b\n", "c"]).repeat(2).array})
    model = CARTRegressor(**LARGEST).fit(X, [1, 1, 2, 2, 9, 9])
    assert translate(model._fitted, "sas", table="lib.sales").partition("*/\n")[2] == STEP


@pytest.mark.parametrize("name", ["hostile_levels", "awkward_names", "deep_chain", "root_only"])
def test_blocks_balance_and_users_text_stays_quoted(name):
    code = re.sub("'[^']*'", "", case(name).code("sas").partition("*/")[2])
    assert re.fullmatch(r"[\w\s;=(),.<>$+-]*", code)
    assert code.count("select;") + code.count("do;") == code.count("end;")
    assert code.count("NODE =") == case(name).model.get_n_leaves()


def test_lines_stay_short_with_many_levels_and_classes():
    levels = [f"level number {i}" for i in range(500)]
    X, y = pd.DataFrame({"x": levels}), np.arange(500) % 250
    example = grown(X, y, CARTClassifier, max_depth=1, textbook=True)  # the default sees only noise
    code = example.code("sas")
    assert max(map(len, code.splitlines())) < 256
    assert sorted(re.findall("'(level number [0-9]+)'", code)) == sorted(levels)


def test_the_input_is_not_replaced():
    assert "data scored_2;" in case("root_only").code("sas", table="SCORED")


def test_text_classes_are_not_cut_short():
    example = grown(pd.DataFrame({"x": [1.0, 2]}), ["a", "süß"], CARTClassifier)
    assert "length PREDICTION $ 5;" in example.code("sas", probabilities=False)


def test_values_declared_missing():
    assert "missing('day'n) or 'day'n = '01JAN0001'd or " in case("marks").code("sas")
