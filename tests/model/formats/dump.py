"""Saves models of the current format for test_formats.py. Run it when the format changes, and never after a release."""

import json
import pickle
import sys
from pathlib import Path

import duckdb

import sqlenc
from sqlenc.model.manifest import FORMAT
from sqlenc.sklearn import SqlEncoder

HERE = Path(__file__).parent

DERIVE = {"town": {"from": "shop", "clean": ["trim", "lower"]}, "band": {"from": "tick", "bins": 3}}
DAILY = [
    {"type": "target", "columns": ["shop", "town"], "crosses": 2, "windows": ["3d", "all"], "half_life": "2d"},
    {"type": "aggregate", "columns": ["town"], "of": ["tick"], "stats": ["mean", "std", "max", "distinct"]},
    {"type": "recency", "columns": ["band"], "delay": 0},
]
SCORECARD = [{"type": "woe", "columns": ["band"], "monotonic": "auto", "target": "clicked"}]


def literal(value):
    return "null" if value is None else "'" + str(value).replace("'", "''") + "'"


def main():
    sys.path.append(str(HERE.parents[1] / "support"))
    import samples

    specs = [
        samples.spec("kfold", "regression", samples.COPIES) | {"name": "kfold"},
        samples.spec("window", "multiclass", "copies") | {"name": "window"},
        {"name": "codes", "id": "id", "keep": "none", "encoders": samples.code_encoders()},
    ]
    db, frame, columns = duckdb.connect(), samples.sample(), ["shop", "colour"]
    pickled = {spec["name"]: sqlenc.Encoder(spec, db).fit(frame) for spec in specs}
    transformer = SqlEncoder().fit(frame[columns], frame["tick"], sample_weight=frame["copies"])
    pickled |= {"transformer": transformer, "transformed": transformer.transform(samples.new_rows()[columns]).tolist()}
    means = [{"type": "target", "columns": ["half", "single"], "smoothing": 0}]
    pickled["narrow"] = sqlenc.Encoder({"target": "y", "keep": "none", "encoders": means}).fit(samples.narrow_floats())
    pickled["scored"] = {}
    for name, (scheme, encoders) in {"daily": ("window", DAILY), "scorecard": ("kfold", SCORECARD)}.items():
        spec = samples.spec(scheme, "binary", encoders=encoders) | {"name": name, "derive": DERIVE}
        pickled[name] = sqlenc.Encoder(spec | {"target": ["clicked", "price"]}, db).fit(frame[:40])
        pickled[name].update(frame[40:], keep=0)
        pickled["scored"][name] = pickled[name].transform(samples.sample(2, 20)).to_dict("list")
    (HERE / f"{FORMAT}.pickle").write_bytes(pickle.dumps(pickled))
    (HERE / f"{FORMAT}.json").write_text(json.dumps(specs) + "\n", encoding="utf-8")
    with (HERE / f"{FORMAT}.sql").open("w", encoding="utf-8") as dump:
        for name, create in db.sql("select table_name, sql from duckdb_tables() order by 1").fetchall():
            rows = ", ".join(f"({', '.join(map(literal, row))})" for row in db.table(name).fetchall())
            dump.write(f"{create}\nINSERT INTO {name} VALUES {rows};\n")


if __name__ == "__main__":
    main()
