"""Running the command line in this process, and reading what it prints."""

import io
import re
import shlex

import pandas as pd
from click.testing import CliRunner

from gpucart.cli import commands

LARGEST = "--cv 0 --min-samples-split 2 --device numpy"


def run(line, status=0, stdin=None):
    result = CliRunner().invoke(commands, shlex.split(line), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def figure(report, name):
    return float(re.search(rf"(?m)^{re.escape(name)}  +([^\s%]+)", report)[1])


def scored(text, options=""):
    result = run(f"score m.cart - {options}", stdin=text)
    return pd.read_csv(io.StringIO(result.stdout))["PREDICTION"].tolist()
