"""Reading and writing data files: no row, order or spelling is lost, and a bad file gets a message."""

import gzip
import io
import json
import logging
import os
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlenc
from sqlenc import DataError, Reading
from sqlenc.io.sources import open_source
from sqlenc.model.location import ModelLocation

COUNT = {"keep": "all", "encoders": [{"type": "count", "columns": ["c"]}]}
CLEAN = "id,c,price,y\n1,a,1.5,1\n2,b,,0\n3,a,2.25,1\n4,é,4.0,0\n"
ROWS = {"id": [1, 2, 3, 4], "c": list("abaé"), "price": [1.5, None, 2.25, 4.0], "y": [1, 0, 1, 0]}
EXPECTED = ROWS | {"c_count": [2, 1, 2, 1]}
TIMED = COUNT | {"training": {"scheme": "expanding", "time": "t"}}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(content, name="rows.csv"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pq.write_table(pa.table(content), path, row_group_size=1000)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def encoded(source, spec=COUNT, db=None, **reading):
    """The training rows, as they are in Parquet."""
    sqlenc.Encoder(spec, db).fit_transform(source, "out.parquet", overwrite=True, reading=Reading(**reading))
    return pq.read_table("out.parquet").to_pydict()


def column(name, values):
    """A file with this column, beside a constant category."""
    return put(f"c,{name}\n" + "".join(f"a,{value}\n" for value in values))


def same(found, expected):
    return found == expected and list(map(type, found)) == list(map(type, expected))


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Sales, 2024\n\n" + CLEAN.replace(",", ";"),
    "title with CRLF": ("Sales\n\n" + CLEAN).replace("\n", "\r\n"),
    "title from a spreadsheet": "Sales,,,\n,,,\n" + CLEAN,
    "details above": "Exported,2024-01-31\nBy,me\n" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "bare delimiters": CLEAN.replace("\n3", "\n,,,\n3") + ",,,\n",
    "lines of spaces": CLEAN.replace("\n3", "\n  \n\t\n3") + " ",
    "lines of spaces with CR": CLEAN.replace("\n3", "\n  \n3").replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("\n4", "\r4"),
    "LF, then CRLF": CLEAN.replace("1\n", "1\r\n"),
    "title above empty columns": "Meetings,,,,,,,,\n" + CLEAN.replace("\n", ",,,,,\n"),
    "title that is nearly full": "Exported,by,me,\n" + CLEAN,
    "title that is a column's name": "C,,,\n" + CLEAN,
    "title on two lines": '"Sales\nin 2024"\r\n' + CLEAN.replace("\n", "\r\n"),
    "line end in a heading": CLEAN.replace("\n", "\r\n").replace("price", '"price\n"'),
    "padded header": CLEAN.replace("id,c,price,y", " id , c , price , y "),
    "delimiter at line ends": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(variant):
    assert encoded(put(VARIANTS[variant])) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "reading"),
    [
        (CLEAN.encode("latin-1"), "line 5.*--encoding", {"encoding": "ISO-8859-1"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace(",", ";").replace(".", ","), "'price'.*'1,5'.*--decimal", {"decimal": ","}),
        (CLEAN.replace(",", ":"), "no column 'c'", {"delimiter": ":"}),
        (CLEAN.encode("utf-16-be"), "--encoding", {"encoding": "utf-16-be"}),
        ("a,b,x,z\n" + CLEAN, "no column 'c'", {"skip": 1}),
    ],
)
def test_a_file_is_refused_until_an_option_explains_it(content, message, reading):
    with pytest.raises(DataError, match=message):
        encoded(put(content))
    assert encoded("rows.csv", **reading) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.csv", CLEAN + "5,a\n", "line 6: fields in the header: 4; in this row: 2"),
        ("rows.csv", "c,y\na,1,2\nb,3,4\nd,5,6\n", "line 2: fields in the header: 2; in this row: 3"),
        ("rows.csv", "c,y\n" + "a,1\n" * 30_000 + "a,1,2\n", "line 30002"),
        ("rows.csv", 'c,y\n"a,1\nb,2\n', "quote"),
        ("rows.csv", '"k";"c"\n"1";"a";"\n"\n', "line 2: fields in the header: 2; in this row: 3"),
        ("rows.csv", "Title\n\nc,y\r\na,1\n \nb\n", "rows.csv, line 6: fields in the header: 2; in this row: 1"),
        ("rows.csv", 'c,y\r\n"a,1\nb,2\n', "quote"),
        ("rows.csv", "c,y\na,1\n".encode("utf-16-le"), "--encoding"),
        ("rows.csv", b"c,y\n" + b"a,1\n" * 30_000 + b"\x92,1\n", "line 30002: the text is not UTF-8"),
        ("rows.jsonl", '[\n{"c":"a"},\n{"c":"b"}\n]\n', "line 1: an array starts here. Name the file .json"),
        ("rows.jsonl", '{"c": "a", "C": "b"}\n', "more than one column is called 'c'"),
        ("rows.parquet", {"C": ["a"], "nested": [{"x": 1}], "c": ["b"]}, "more than one column is called 'C'"),
        ("rows.jsonl", '{"c": "a", "c": "b"}\n', 'line 1: an object has the key "c" twice'),
        ("rows.csv.zst", CLEAN, "damaged"),
        ("rows.csv", "", "is empty"),
        ("rows.csv", "\n\n", "is empty"),
        ("rows.csv", "c,y\n", "a header but no rows"),
        ("rows.csv", "c,y,C\na,1,b\n", "line 1: more than one column is called 'c'"),
        ("rows.csv", b"PK\x03\x04rest", "Excel"),
        ("rows.xlsx", b"PK\x03\x04rest", "Excel"),
        ("rows.csv.gz", CLEAN, "damaged"),
        ("rows.csv.gz", gzip.compress(CLEAN.encode() * 5000, mtime=0)[:-200], "rows.csv.gz"),
        ("rows.parquet", b"PAR1 and no more", "cannot be read as Parquet"),
        ("rows.jsonl", '{"c": "a"}\n{"c": \n{"c": "b"}\n', "line 2: this is not valid JSON"),
        ("rows.jsonl", '{"c": "a"}\n' * 5000 + "oops\n", "line 5001: this is not valid JSON"),
        ("rows.jsonl", '{"c": "a"}\n[1]\n', "line 2"),
        ("rows.jsonl", "", "is empty"),
        ("./rows.dat", CLEAN, "format"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_gets_a_message(name, content, message):
    with pytest.raises(DataError, match=message):
        encoded(put(content, name))


@pytest.mark.parametrize(
    "reading", [{"encoding": "rot13"}, {"decimal": "x"}, {"skip": -1}, {"delimiter": "ab"}, {"date_format": "%Q"}]
)
def test_a_bad_option_is_named(reading):
    with pytest.raises(DataError, match="--" + next(iter(reading)).replace("_", "-")):
        encoded(put(CLEAN), **reading)


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz", "rows.jsonl"])
@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1252", "Chef\u2019s €"), ("cp1251", "Москва"), ("shift_jis", "東京"), ("utf-32", "🙂")]
)
def test_any_codec_is_read(name, encoding, word):
    content = (f'{{"c": "{word}"}}\n' if "json" in name else f"c\n{word}\n").encode(encoding)
    put(gzip.compress(content) if "gz" in name else content, name)
    with pytest.raises(DataError, match=r"line \d: the text is not UTF-8.*--encoding"):
        encoded(name)
    assert encoded(name, encoding=encoding) == {"c": [word], "c_count": [1]}


def test_a_quoted_delimiter_may_follow_a_space():
    assert encoded(put('n, c\n1, "Oslo,N"\n2, b\n'))["c"] == ["Oslo,N", "b"]


def test_an_irregular_file_keeps_what_its_fields_hold():
    content = 'n,c\r\n1,5" nail\n2,"a\r\n  \nb"\r\n3,""\n  \n4,\r\n'
    assert encoded(put(content))["c"] == ['5" nail', "a\r\n  \nb", "", None]
    assert encoded(put("c\r\na\n \n\nb\n"))["c"] == ["a", " ", None, "b"]


@pytest.mark.parametrize(
    "content",
    [
        "Meetings,,,,,,,,\nk,d,c,note,,,,,\nAnn,Oct,a,x,,,,,\n,,b,,,,,,\n,,e,,,,,,\n",
        "k,c,,,\nAnn,a,x,y,z\nBo,b,x,y,z\nCy,e,x,y,z\n",
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(content):
    assert encoded(put(content))["c"] == list("abe")


def test_a_given_date_format_makes_dates_of_categories():
    source = put("c,t\n31/01/2024,31/01/2024\n1/2/2024,x\n01/02/2024,x\n")
    assert encoded(source, date_format="%d/%m/%Y")["c"] == [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 1)]
    with ModelLocation(None).workspace(write=False) as work:
        for use, kind in {"category": "date", "hashed": "date", "text": "text"}.items():
            opened = open_source(work, source, {"c": use, "t": use}, Reading(date_format="%d/%m/%Y"))
            assert opened.source.columns == {"c": kind, "t": "text"}


@pytest.mark.parametrize("zone", ["", "+02:00"])
def test_a_time_keeps_its_nanoseconds(zone):
    times = [f"2024-01-0{day} 09:30:00.000000001{zone}" for day in (2, 1)]
    found = encoded(column("t", times), TIMED)
    assert (found["t"], found["c_count"]) == (times, [1, 0])


def test_categories_are_typed_from_all_rows():
    found = encoded(put("c\n" + "7\n" * 30_000 + "007\n7.5\n"))
    assert (found["c"][-3:], found["c_count"][-3:]) == (["7", "007", "7.5"], [30_000, 1, 1])


@pytest.mark.parametrize(
    ("spelled", "values"),
    [
        ("T F no yes NA 1e3 1000 #1 'a'", None),
        ("true false", [True, False]),
        ("true True", None),
        ("1.5 2.0", [1.5, 2.0]),
        ("1.1 1.10", None),
        ("7 +7", None),
        ("0 -0", None),
        ("2024-01-31", None),
        ("12345678901234567890 12345678901234567891", None),
        ("7 -8", [7, -8]),
        ("7.0 8.0 ", [7, 8, None]),
        ('a "" ', ["a", "", None]),
        ('7 "" ', ["7", "", None]),
    ],
)
def test_a_category_is_not_changed(spelled, values):
    found = encoded(put("n,C\n" + "".join(f"1,{value}\n" for value in spelled.split(" "))))
    assert same(found["C"], values or spelled.split(" "))
    assert set(found["c_count"]) == {1}


def test_a_column_fitted_as_text_is_scored_as_text():
    encoder = sqlenc.Encoder(COUNT).fit(put("c\n7.0\n7.0\n7\nx\n"))
    assert list(encoder.transform(put("c\n7.0\n", "new.csv"))["c_count"]) == [2]


def test_a_row_of_missing_categories_is_still_a_row():
    spec = {"encoders": [{"type": "count", "columns": ["c", "d"]}]}
    assert encoded(put("c,d\na,x\n,\na,y\n"), spec)["c_count"] == [2, 1, 2]
    assert encoded(put("c\na\n\na\n"))["c"] == ["a", None, "a"]


@pytest.mark.parametrize(
    ("spelled", "values"),
    [
        ("1 -2 9007199254740993", [1, -2, 9007199254740993]),
        ("1 2.5 1e-05 0.30000000000000004", [1.0, 2.5, 1e-05, 0.30000000000000004]),
        ("1.10 2.50", [1.1, 2.5]),
        ("True False", [True, False]),
        ("2024-01-31", [date(2024, 1, 31)]),
        ("2024-01-31T09:30:00.5", [datetime(2024, 1, 31, 9, 30, 0, 500_000)]),
        ("2024-01-31T09:30:00Z", [datetime(2024, 1, 31, 9, 30, tzinfo=UTC)]),
        ("1.10 1.1", None),
        ("02134 10001", None),
        ("+441234 +331234", None),
        ("12345678901234567890 1", None),
        ("100000000000000000000 1", None),
        ("0.12345678901234567890123", None),
        ("1e3 2e5", None),
        ("T F", None),
        ("1 NA", None),
        ("2024-02-30", None),
        ("01/02/2024", None),
        ("2024-01-31T09:30:00+02:00", None),
        ("2024-01-31T09:30:00.123456789", None),
    ],
)
def test_a_kept_column_is_typed_only_where_nothing_changes(spelled, values):
    source = column("kept", spelled.split())
    assert same(encoded(source)["kept"], values or spelled.split())
    sqlenc.Encoder(COUNT).fit_transform(source, "out.csv")
    assert list(pd.read_csv("out.csv", dtype=str, keep_default_na=False)["kept"]) == spelled.split()


def test_a_late_value_decides_the_type_of_a_kept_column():
    assert same(encoded(column("kept", ["1"] * 5000 + ["1.5"]))["kept"][-2:], [1.0, 1.5])
    assert same(encoded(column("kept", [""] * 5000 + ["2"]))["kept"][-2:], [None, 2])
    assert same(encoded(column("kept", ["1.1"] * 5000 + ["1.10"]))["kept"][-2:], ["1.1", "1.10"])


def test_numbers_that_stay_text_get_a_warning(caplog):
    assert encoded(column("kept", ["1", "NA"]))["kept"] == ["1", "NA"]
    assert "'kept' stays text" in caplog.text and "--null" in caplog.text
    assert encoded("rows.csv", null="NA")["kept"] == [1, None]


def test_text_output_spells_every_role_as_the_file_does():
    spec = TIMED | {"id": "id", "weight": "w"}
    rows = ["id,c,w,t", "1.0,7.0,1.50,2024-01-31T09:30+02:00", "2.0,8.0,1e1,2024-02-01T09:30Z"]
    sqlenc.Encoder(spec).fit_transform(put("\n".join(rows)), "out.csv")
    assert [line.rsplit(",", 1)[0] for line in Path("out.csv").read_text().splitlines()] == rows


def test_na_in_a_target_is_missing_only_when_the_task_says_so():
    spec = {"training": {"scheme": "in_sample"}, "encoders": [{"type": "target", "columns": ["c"], "smoothing": 0}]}
    source = column("y", ["1.5", "2.5", "5", "NA"])
    with pytest.raises(DataError, match=r"'NA'.*--null"):
        encoded(source, spec | {"target": "y"})
    found = encoded(source, spec | {"target": {"column": "y", "task": "regression"}})
    assert (found["y"], found["c_target"]) == ([1.5, 2.5, 5, None], [3] * 4)
    with pytest.raises(DataError, match=r"'3,5'.*--decimal"):
        encoded(put("c;y\na;3,5\na;1,5\n"), spec | {"target": "y"})
    assert encoded("rows.csv", spec | {"target": "y"}, decimal=",")["c_target"] == [2.5, 2.5]


@pytest.mark.parametrize(
    ("times", "reading"),
    [
        (["30", "10", "20.5"], {}),
        (["2024-03-01", "2024-01-02", "2024-02-13 09:30"], {}),
        (["2024-01-01T05:00:00-05:00", "2024-01-01T10:00+02:00", "2024-01-01 09:00:00"], {}),
        (["01/03/2024", "02/01/2024", "13/02/2024"], {}),
        (["3/1/2024 9:30", "1/2/2024 10:00", "2/13/2024 8:00"], {}),
        (["1 Mar 2024", "2 Jan 2024", "13 Feb 2024"], {}),
        (["01/03/2024", "03/01/2024", "02/02/2024"], {"date_format": "%d/%m/%Y"}),
    ],
)
def test_times_are_put_in_order(times, reading):
    db = duckdb.connect()
    db.execute("set timezone = 'America/New_York'")
    assert encoded(column("t", times), TIMED, db, **reading)["c_count"] == [2, 0, 1]


@pytest.mark.parametrize("times", [["01/02/2024", "03/04/2024"], ["2024-01-31", "soon"], ["13/01/24", "14/01/24"]])
def test_unclear_times_name_the_option(times):
    with pytest.raises(DataError, match=r"'t'.*row \d.*--date-format"):
        encoded(column("t", times), TIMED)


def test_json_lines_keep_their_values():
    rows = [{"c": 7, "code": "7", "big": 2**70, "mixed": 1, "n": 1}] * 30_000
    rows += [{"n": 2.5, "c": "007", "mixed": "x", "late.key": True, "list": [1, 2]}]
    found = encoded(put("".join(json.dumps(row) + "\n" for row in rows), "rows.jsonl"))
    assert {name: values[-2:] for name, values in found.items()} == {
        "c": ["7", "007"],
        "code": ["7", None],
        "big": [str(2**70), None],
        "mixed": ["1", "x"],
        "n": [1.0, 2.5],
        "late.key": [None, True],
        "list": [None, "[1,2]"],
        "c_count": [30_000, 1],
    }
    assert list(found)[:3] == ["c", "code", "big"]


@pytest.mark.parametrize(
    "name", ["a.csv", "a.TSV", "a.txt", "a.CSV.GZ", "a.tsv.zst", "a.jsonl", "a.ndjson.gz", "a.json", "a.Parquet"]
)
def test_each_format_is_written_and_read_back(name):
    assert sqlenc.Encoder(COUNT).fit_transform(put(CLEAN), name) == 4
    assert encoded(name, COUNT | {"keep": list(ROWS)}, None).items() >= ROWS.items()
    start = Path(name).read_bytes()
    assert start.startswith(
        {"gz": b"\x1f\x8b", "zst": b"\x28\xb5", "tsv": b"id\tc", "jsonl": b'{"id":1,'}.get(
            name.lower().split(".")[-1], b""
        )
    )


def write_as(rows, name):
    frame = pd.DataFrame(rows)
    texts = {".csv": frame.to_csv(index=False), ".jsonl": frame.to_json(orient="records", lines=True)}
    return put(texts.get(Path(name).suffix, rows), name)


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
class TestEveryFormat:
    def test_rows_keep_their_order_across_files(self, extension):
        write_as({"n": range(150_000, 150_003), "c": ["b"] * 3}, f"in/2.{extension}")
        write_as({"c": ["a"] * 150_000, "n": range(150_000)}, f"in/1.{extension}")
        db = duckdb.connect(config={"preserve_insertion_order": False, "threads": 4})
        found = encoded(f"in/*.{extension}", db=db)
        assert found["n"] == list(range(150_003))
        assert found["c_count"][-4:] == [150_000, 3, 3, 3]
        assert db.execute("select current_setting('preserve_insertion_order')").fetchall() == [(False,)]

    def test_folds_follow_position_as_in_a_frame(self, extension):
        rows = pd.DataFrame({"c": list("abc") * 20, "y": [n * n % 7 for n in range(60)]})
        spec = {"target": "y", "encoders": [{"type": "target", "columns": ["c"], "smoothing": 1}]}
        for part in range(3):
            write_as(rows[20 * part : 20 * part + 20].to_dict("list"), f"in/{part}.{extension}")
        expected = sqlenc.Encoder(spec).fit_transform(rows)["c_target"]
        assert encoded(f"in/*.{extension}", spec)["c_target"] == pytest.approx(list(expected))

    def test_no_column_name_is_in_the_way(self, extension):
        rows = {name: [9, 5, 7] for name in ("file_row_number", "file_index", "Row__Number", "rowid", "field_0", "c")}
        assert encoded(write_as(rows, f"rows.{extension}")) == rows | {"c_count": [1, 1, 1]}

    def test_odd_paths_are_taken_literally(self, extension, tmp_path, monkeypatch):
        monkeypatch.setenv("HOME", str(tmp_path))
        write_as({"c": ["other"]}, f"c=it's [1]/a1.{extension}")
        write_as({"c": ["a"]}, f"c=it's [1]/a[1]*.{extension}")
        assert encoded(f"~/c=it's [1]/a[1]*.{extension}") == {"c": ["a"], "c_count": [1]}
        assert encoded(f"c=it's [1]/*.{extension}")["c"] == ["other", "a"]

    def test_folders_under_a_wildcard_are_columns(self, extension):
        write_as({"n": [1]}, f"run=1/c=007/year=2023/a.{extension}")
        write_as({"n": [2]}, f"run=1/c=a%20b/year=2024/a.{extension}")
        expected = {"n": [1, 2], "c": ["007", "a b"], "year": [2023, 2024], "c_count": [1, 1]}
        assert encoded(f"run=1/**/*.{extension}") == expected
        assert extension != "parquet" or encoded("run=1/") == expected

    def test_a_read_only_connection_is_left_as_it_was(self, extension):
        source = write_as(ROWS, f"rows.{extension}")
        sqlenc.Encoder(COUNT, "models.duckdb").fit(source)
        with duckdb.connect("models.duckdb", read_only=True) as db:
            encoder = sqlenc.load("model", db)
            assert list(encoder.transform(source)["c_count"]) == [2, 1, 2, 1]
            with pytest.raises(DataError):
                encoder.transform(write_as({"other": [1]}, f"bad.{extension}"))
            assert db.execute("from information_schema.tables where table_catalog = 'temp'").fetchall() == []


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_files_with_different_columns_are_refused(extension):
    write_as({"c": ["a"], "n": [1]}, f"in/1.{extension}")
    write_as({"c": ["a"], "m": [1]}, f"in/2.{extension}")
    with pytest.raises(DataError, match="only one of them has 'n', 'm'"):
        encoded(f"in/*.{extension}")


def test_parquet_files_of_different_types_lose_nothing():
    put({"c": ["a"], "n": [1]}, "in/1.parquet")
    put({"c": ["a"], "n": [1.5]}, "in/2.parquet")
    assert encoded("in/*.parquet")["n"] == [1, 1.5]


def test_parquet_files_whose_common_type_would_round_are_refused():
    put({"c": ["a"], "n": [2**60 + 1]}, "in/1.parquet")
    put({"c": ["a"], "n": [1.5]}, "in/2.parquet")
    with pytest.raises(DataError, match=f"'n'.*{2**60 + 1}"):
        encoded("in/*.parquet")


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_files_match_columns_in_any_case_and_order(extension):
    write_as({"c": ["a"], "n": [1]}, f"in/1.{extension}")
    write_as({"N": [2], "C": ["b"]}, f"in/2.{extension}")
    assert encoded(f"in/*.{extension}") == {"c": ["a", "b"], "n": [1, 2], "c_count": [1, 1]}


def test_parquet_columns_that_files_spell_differently_are_refused():
    put({"c": ["a"], "é": [1]}, "in/1.parquet")
    put({"c": ["a"], "É": [2]}, "in/2.parquet")
    with pytest.raises(DataError, match="more than one column is called 'é'"):
        encoded("in/*.parquet")


def test_an_index_of_pandas_is_a_column_only_if_it_has_a_name():
    rows = pd.DataFrame({"c": list("abab")}).iloc[[3, 0, 1]]
    rows.to_parquet("rows.parquet")
    assert encoded("rows.parquet") == {"c": list("bab"), "c_count": [2, 1, 2]}
    rows.rename_axis("key").to_parquet("rows.parquet")
    assert encoded("rows.parquet")["key"] == [3, 0, 1]


def test_parquet_gives_the_levels_of_ordered_categoricals():
    def orders(pattern):
        with ModelLocation(None).workspace(write=False) as work:
            return open_source(work, pattern, {}).source.orders

    levels, values = ["low", "medium", "high"], ["high", "low"]
    ordered = pd.Categorical(values, levels, ordered=True)
    pd.DataFrame({"plain": pd.Categorical(values), "c": ordered}).to_parquet("1.parquet", row_group_size=1)
    pl.DataFrame({"plain": values, "c": pl.Series(values, dtype=pl.Enum(levels))}).write_parquet("2.parquet")
    assert orders("1.parquet") == orders("2.parquet") == orders("*.parquet") == {"c": levels}
    pd.DataFrame({"plain": values, "c": ordered.reorder_categories(levels[::-1])}).to_parquet("3.parquet")
    assert orders("*.parquet") == {}


@pytest.mark.parametrize("how", ["replaced", "rewritten"])
@pytest.mark.parametrize("out", [None, "out.parquet", "out.csv"])
def test_a_file_that_changes_during_a_fit_is_refused(engine, caplog, how, out):
    class Meddler(logging.Handler):
        def emit(self, record):
            if record.getMessage() == "encoding the rows":
                written = put({"c": list("bba")}, "rows.parquet" if how == "rewritten" else "new.parquet")
                os.replace(written, "rows.parquet")

    logging.getLogger("sqlenc").addHandler(meddler := Meddler())
    try:
        with caplog.at_level("INFO", "sqlenc"), pytest.raises(DataError, match=r"rows\.parquet changed while"):
            sqlenc.Encoder(COUNT, engine.db).fit_transform(put({"c": list("aab")}, "rows.parquet"), out)
    finally:
        logging.getLogger("sqlenc").removeHandler(meddler)
    assert os.listdir() == ["rows.parquet"] and sqlenc.list_models(engine.db) == []


def test_a_file_goes_through_any_engine(engine):
    sqlenc.Encoder(COUNT, engine.db).fit_transform(put(CLEAN), "out.csv")
    assert pd.read_csv("out.csv").equals(pd.read_csv(io.StringIO(CLEAN)).assign(c_count=[2, 1, 2, 1]))


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("source", ["rows.csv", "rows.parquet"])
def test_file_to_file_imports_no_frame_library(source):
    put(CLEAN)
    pd.DataFrame(ROWS).astype({"c": "category"}).to_parquet("rows.parquet")
    code = f"import sqlenc, sys; sqlenc.Encoder({COUNT}).fit_transform({source!r}, 'out.parquet')"
    assert run(f"{code}; print({{'pandas', 'pyarrow'}} & set(sys.modules))") == "set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files as POSIX does")
def test_running_out_of_room_is_explained_and_leaves_no_file():
    put("c\n" + "a\n" * 200_000)
    said = run(
        "import resource, sqlenc\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))\n"
        f"try: sqlenc.Encoder({COUNT}).fit_transform('rows.csv', 'out.csv')\n"
        "except sqlenc.DataError as error: print(error)"
    )
    assert said.startswith("Cannot write out.csv: the disk is full")
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


def test_nan_in_parquet_is_missing_though_the_statistics_leave_it_out(tmp_path):
    table = pa.table({"c": [0.5, float("nan"), None, 0.5], "y": [1.0, 2.0, 4.0, float("nan")]})
    pq.write_table(table, source := tmp_path / "rows.parquet")
    spec = {"target": "y", "training": {"scheme": "in_sample"}}
    encoder = sqlenc.Encoder(spec | {"encoders": [{"type": "target", "columns": "c", "smoothing": 0}]})
    assert list(encoder.fit_transform(source)["c_target"]) == [1, 3, 3, 1]
