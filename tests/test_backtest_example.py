"""The example of a daily job with late labels."""

import subprocess
import sys
from pathlib import Path


def test_its_live_features_equal_those_of_a_refit():
    printed = subprocess.check_output(
        [sys.executable, Path(__file__).parents[1] / "examples/backtest/run.py"], text=True
    )
    backtest, live, same = (line.split()[-1] for line in printed.splitlines())
    assert 0.6 < float(backtest) < 0.75 and 0.55 < float(live) < 0.8 and same == "True"
