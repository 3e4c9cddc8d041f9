"""Batches as a daily job brings them: as files and frames, of one row or none."""

import pandas as pd
import pytest

import sqlenc

ROWS = pd.DataFrame({"id": [1, 2, 3, 4], "c": list("aaba"), "t": [1, 2, 3, 4], "y": [0, 1, 1, 0]})
TIMED = {
    "id": "id",
    "target": "y",
    "training": {"scheme": "expanding", "time": "t"},
    "encoders": [{"type": "count", "columns": "c", "windows": [2, "all"]}, {"type": "target", "columns": "c"}],
}


@pytest.mark.parametrize(("history", "relabel"), [(3, False), ("all", True)])
def test_an_update_that_writes_its_history_anew_gives_its_training_rows(tmp_path, history, relabel):
    encoder = sqlenc.Encoder(TIMED | {"history": history}).fit(ROWS.assign(y=[0, 1, 1, None])[: 3 + relabel])
    assert encoder.update(ROWS[3:], relabel=relabel, out=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")[["c_count_2", "c_count"]].to_numpy().tolist() == [[1, 2]]


def test_a_file_without_labels_or_without_rows_is_appended_to_typed_columns(engine, tmp_path):
    encoder, out = sqlenc.Encoder(TIMED | {"name": "m", "where": "t > 0"}, engine.db), engine.new_name("features")
    rows, path = ROWS.assign(extra=1.5), tmp_path / "today.csv"
    encoder.fit_transform(rows[:3], out)
    for batch in (rows[:0], rows[3:].assign(y=None, extra=None)):
        batch.to_csv(path, index=False)
        assert encoder.update(path, out=out, mode="append") is bool(len(batch))
    assert engine.get(out).sort_values("id")["y"].isna().tolist() == [False, False, False, True]


def test_without_ids_a_row_is_told_from_its_mirror_image(engine):
    spec = {"name": "m", "encoders": [{"type": "count", "columns": [["a", "b"]]}]}
    rows = pd.DataFrame({"a": [2, 0, -2, 2], "b": [0, 1, 0, 0]})
    encoder = sqlenc.Encoder(spec, engine.db).fit(engine.put(rows[:1]))
    assert [encoder.update(engine.put(rows[at : at + 1])) for at in (1, 2, 3)] == [True, True, False]


def test_training_rows_are_warned_of_only_where_they_see_their_labels(caplog):
    encoder = sqlenc.Encoder(TIMED).fit(ROWS)
    encoder.transform(ROWS)
    assert "its own label" not in caplog.text
    encoder.transform(ROWS.drop(columns="t"))
    assert "its own label" in caplog.text


def test_labels_that_change_places_within_a_category_are_no_repeat():
    encoder = sqlenc.Encoder(TIMED).fit(ROWS)
    with pytest.raises(sqlenc.DataError, match=r"4 of its 4 rows .*relabel"):
        encoder.update(ROWS.assign(y=[1, 0, 1, 0]))
    assert encoder.update(ROWS.assign(y=[1, 0, 1, 0]), relabel=True)
    assert encoder.update(ROWS) is False


def test_rows_older_than_the_history_are_refused_though_no_output_has_a_time():
    encoder = sqlenc.Encoder(TIMED | {"history": 1, "encoders": [{"type": "ordinal", "columns": "c"}]}).fit(ROWS)
    with pytest.raises(sqlenc.DataError, match="older than the model's `history`"):
        encoder.update(ROWS[:2])


@pytest.mark.parametrize("encoder", [{"type": "recency"}, {"type": "count", "delay": "1h"}], ids=["recency", "delay"])
def test_without_a_window_only_a_jump_into_the_future_is_refused(encoder):
    def rows(day):
        return pd.DataFrame({"t": pd.to_datetime([day]), "c": "a"})

    spec = {"training": {"scheme": "expanding", "time": "t"}, "encoders": [{"columns": "c"} | encoder]}
    model = sqlenc.Encoder(spec).fit(rows("2014-01-01"))
    assert model.update(rows("2024-01-01"))
    with pytest.raises(sqlenc.DataError, match="jumps to 2204-01-01"):
        model.update(rows("2204-01-01"))
