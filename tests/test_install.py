"""The built wheel works away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
FLIGHTS = ROOT / "examples" / "flights"


def test_the_wheel_fits_and_transforms(tmp_path):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", *tmp_path.glob("dist/*"))
    templates = run(sys.executable, "-c", "from sqlenc.compiler.dialects import TEMPLATES; print(TEMPLATES)")
    assert Path(templates.strip()) == tmp_path / "site" / "sqlenc" / "templates"

    sqlenc = tmp_path / "site" / "bin" / "sqlenc"
    run(sqlenc, "fit", FLIGHTS / "flights.yml", FLIGHTS / "flights.csv", "--out", "train.parquet", "--db", "m.duckdb")
    run(sqlenc, "transform", "flights", FLIGHTS / "flights.csv", "--out", "scored.parquet", "--db", "m.duckdb")
    flights, scored = pd.read_csv(FLIGHTS / "flights.csv"), pd.read_parquet(tmp_path / "scored.parquet")
    assert list(scored["tailnum_count"]) == list(flights.groupby("tailnum", dropna=False)["id"].transform("size"))
    assert list(pd.read_parquet(tmp_path / "train.parquet")["id"]) == list(flights["id"])
