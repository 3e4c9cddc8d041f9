"""A fit suggests bins for a continuous column, and for no other."""

import logging

import numpy as np
import pandas as pd
import pytest

import sqlenc
from harness import Fitted


def rows(size=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.integers(0, 2, size),
            "Debt ratio": np.arange(size) % 60 + 0.5,
            "amount": np.arange(size) // 3 * 2 + np.arange(size) % 2,
            "code": np.arange(size) % 120,
            "gappy_code": np.where(np.arange(size) % 7, np.arange(size) % 120, np.nan),
            "stars": rng.integers(0, 10, size) / 2,
            "name": np.arange(size).astype(str),
        }
    )


@pytest.mark.both_strategies
def test_fractions_and_near_unique_amounts_are_named(engine, caplog):
    frame = rows()
    Fitted(engine, {"target": "y", "encoders": [{"type": "woe", "columns": list(frame)[1:]}]}, frame)
    (message,) = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    assert message.startswith("'Debt ratio' (60 values), 'amount' (200 values) look continuous")
    assert message.endswith("derive: {debt_ratio_band: {from: 'Debt ratio', bins: 10}}")


@pytest.mark.parametrize(
    "encoder",
    [
        {"type": "target", "columns": ["name", "band", ["amount", "code"]]},
        {"type": "target", "columns": ["code"]},
        {"type": "count", "columns": ["amount"]},
    ],
)
def test_other_fits_ask_nothing(encoder, caplog):
    spec = {"target": "y", "derive": {"band": {"from": "amount", "bins": 5}}, "encoders": [encoder]}
    with caplog.at_level(logging.DEBUG, "sqlenc"):
        sqlenc.Encoder(spec).fit(rows())
    assert "label_sum" in caplog.text or "row_count" in caplog.text
    assert "fractions" not in caplog.text and "continuous" not in caplog.text
