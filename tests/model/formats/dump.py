"""Saves models of the current format as SQL, for test_faults.py. Run it once, when the format's number goes up."""

import json
import sys
from pathlib import Path

import duckdb

import sqlenc
from sqlenc.model.manifest import FORMAT

HERE = Path(__file__).parent


def literal(value):
    return "null" if value is None else "'" + str(value).replace("'", "''") + "'"


def main():
    sys.path.append(str(HERE.parents[1] / "support"))
    import samples

    specs = [
        samples.spec("kfold", "regression", "copies") | {"name": "kfold"},
        samples.spec("window", "multiclass") | {"name": "window"},
        {"name": "codes", "id": "id", "keep": "none", "encoders": samples.code_encoders()},
    ]
    db = duckdb.connect()
    for spec in specs:
        sqlenc.Encoder(spec, db).fit(samples.sample())
    with (HERE / f"{FORMAT}.sql").open("x", encoding="utf-8") as dump:
        for name, create in db.sql("select table_name, sql from duckdb_tables() order by 1").fetchall():
            rows = ", ".join(f"({', '.join(map(literal, row))})" for row in db.table(name).fetchall())
            dump.write(f"{create}\nINSERT INTO {name} VALUES {rows};\n")
    (HERE / f"{FORMAT}.json").write_text(json.dumps(specs) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
