"""A spec's own SQL reads new files and frames as it read the training rows."""

import pandas as pd
import pytest

import sqlenc

ROWS = pd.DataFrame(
    {"n": 1, "zip": ["A1", "12", "13", None], "x": [1, 5, 6, 7], "at": pd.to_datetime(["2024-01-01"] * 4)}
)
DERIVE = {"area": {"sql": "substr(zip, 1, 1)"}, "big": {"sql": "x > 3"}, "year": {"sql": 'year("at")'}}
SPEC = {"derive": DERIVE, "keep": "none", "encoders": [{"type": "count", "columns": list(DERIVE)}]}


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_column_keeps_its_type_when_its_values_do_not_show_it(tmp_path, missing):
    encoder = sqlenc.Encoder(SPEC).fit(ROWS)
    for rows, counts in ((ROWS[1:2], [2, 3, 4]), (ROWS[:1].assign(zip=missing, x=missing, at=missing), [1, 0, 0])):
        rows.to_csv(path := tmp_path / "new.csv", index=False)
        assert [encoder.transform(each).to_numpy().tolist() for each in (rows, path)] == [[counts]] * 2


def test_a_column_that_new_rows_lack_is_named():
    with pytest.raises(sqlenc.SpecError, match=r"derive\.big\.sql: The frame has no column 'x', which this reads"):
        sqlenc.Encoder(SPEC).fit(ROWS).transform(ROWS.drop(columns="x"))


def test_sql_that_fails_on_a_stray_cell_names_the_column(tmp_path):
    ROWS.assign(x=["km", 5, 6, 7]).to_csv(path := tmp_path / "rows.csv", index=False)
    with pytest.raises(sqlenc.SpecError, match=r"derive\.big\.sql: .*\. It reads 'x' as text"):
        sqlenc.Encoder(SPEC).fit(path)


def test_a_quote_in_a_comment_hides_no_column():
    with pytest.raises(sqlenc.SpecError, match="would hand the label"):
        sqlenc.Spec.load(SPEC | {"target": "y", "derive": DERIVE | {"big": {"sql": "x -- it's\n + y + length('a')"}}})


@pytest.mark.parametrize(
    "encoder",
    [{"type": "count", "columns": "X"}, {"type": "count", "columns": "band"}, {"type": "aggregate", "of": "x"}],
)
def test_the_one_column_that_a_target_is_made_from_cannot_be_encoded(encoder):
    def fit(target):
        derive = {"y": {"sql": target}, "band": {"from": "x", "bins": 2}}
        spec = {"target": "y", "derive": derive, "encoders": [{"columns": "zip"} | encoder]}
        return sqlenc.Encoder(spec).fit(ROWS.assign(sales=1))

    with pytest.raises(sqlenc.SpecError, match="the target 'y' is made from 'x'"):
        fit("x > 3")
    assert fit("sales / x").columns


def test_a_column_without_values_may_be_encoded_too():
    encoder = sqlenc.Encoder(SPEC | {"encoders": [{"type": "count", "columns": ["n", "x", "big"]}]}).fit(ROWS)
    assert encoder.transform(ROWS[:1].assign(x=None)).to_numpy().tolist() == [[4, 0, 0]]
