"""Times one side of one job in a process of its own, so that its peak memory is its own. speed.py runs this."""

import io
import itertools
import json
import pickle
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from jobs import JOBS

MAX_RUNS = 20
REQUESTS = 2000  # to a scorer, whose first few calls find the interpreter and the caches cold
ENOUGH_SECONDS = 6
LOADED = {}  # the file that each database's table `clicks` holds


def read(job, path):
    import pandas as pd

    frame = pd.read_parquet(path)
    return frame.astype(dict.fromkeys(job.data.columns, "category")) if job.data.keys == "categorical" else frame


def beside(frame, encoded):
    """A peer's output, laid out as sqlenc's is."""
    import pandas as pd

    if hasattr(encoded, "indices"):  # hashing: the buckets, as near to one for each column as collisions leave them
        encoded = encoded.indices[encoded.indptr[:-1, None].clip(max=encoded.nnz - 8) + range(8)]
    return pd.concat([frame[["id", "y"]], pd.DataFrame(encoded).add_prefix("e")], axis=1)


def files(job, peer, path, out, db):
    if peer is None or peer.encode is None:
        import sqlenc

        return lambda: sqlenc.Encoder(job.spec | (peer.spec if peer else {})).fit_transform(path, out, overwrite=True)
    if peer.polars:
        import polars as pl

        def run():
            encoded = peer.encode(pl.scan_parquet(path), job.encoded)
            encoded.collect().write_parquet(out, compression="snappy")

        return run

    def run():
        frame = read(job, path)[["id", *(job.more.get("target") or ["y"]), *job.encoded]]
        beside(frame, peer.encode(frame, job.encoded)).to_parquet(out)

    return run


def csv(job, peer, path, out, db):
    import pandas as pd
    import pyarrow.csv
    import pyarrow.parquet as pq

    import sqlenc

    pyarrow.csv.write_csv(pq.read_table(path), source := out.with_name("source.csv"))
    out = out.with_suffix(".csv")

    def run():
        frame = pd.read_csv(source, dtype=dict.fromkeys(job.encoded, "str"))
        beside(frame, peer.encode(frame, job.encoded)).to_csv(out, index=False)

    return run if peer else lambda: sqlenc.Encoder(job.spec).fit_transform(source, out, overwrite=True)


def frames(job, peer, path, out, db):
    import sqlenc

    frame = read(job, path)
    return lambda: peer.encode(frame, job.encoded) if peer else sqlenc.Encoder(job.spec).fit_transform(frame)


def first(job, peer, path, out, db):
    """A fit and a transform of a frame, under a new name each time, so that neither finds its plan compiled."""
    import sqlenc

    frame, names = read(job, path), (f"model_{number}" for number in itertools.count())

    def run():
        encoder = sqlenc.Encoder(job.spec | {"name": next(names)})
        return encoder.fit_transform(frame), encoder.transform(frame[:10])

    return run


def command(job, peer, path, out, db):
    """The whole process, imports included; sqlenc also stores its model in a file."""
    if peer:
        arguments = [__file__, job.name, peer.name, path, out, "once"]
    else:
        (spec := out.with_suffix(".json")).write_text(json.dumps(job.spec))
        arguments = ["-m", "sqlenc", "fit", spec, path, "--out", out, "--db", out.with_suffix(".duckdb"), "--overwrite"]
        arguments += ["--memory-limit", job.memory_limit] if job.memory_limit else []
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def score(job, peer, path, out, db):
    from sklearn.preprocessing import TargetEncoder

    import sqlenc

    frame = read(job, path)
    fitted = TargetEncoder().fit(frame[job.encoded], frame["y"]) if peer else sqlenc.Encoder(job.spec).fit(frame)
    new = frame[job.encoded].tail(job.batch).copy()
    return lambda: fitted.transform(new)


def update(job, peer, path, out, db):
    import pyarrow.parquet as pq

    import sqlenc

    if peer:
        return lambda: sqlenc.Encoder(job.spec).fit(path)
    rows = pq.read_table(path)
    encoder = sqlenc.Encoder(job.spec).fit(rows.slice(0, len(rows) - job.batch))
    pq.write_table(rows.slice(len(rows) - job.batch), out)

    def run():
        assert encoder.update(out)

    run.undo = encoder.rollback  # or the next run would be skipped as a repeat
    return run


def search(job, peer, path, out, db):
    import sqlenc

    return lambda: sqlenc.suggest(path, "y")


def served(job, peer, path):
    """A fitted scorer or TargetEncoder, and different rows for it, as dicts."""
    from sklearn.preprocessing import TargetEncoder

    import sqlenc

    frame = read(job, path)
    rows = frame[job.encoded].tail(REQUESTS).to_dict("records")
    if peer:
        return TargetEncoder().fit(frame[job.encoded].to_numpy(), frame["y"]), rows
    return sqlenc.Encoder(job.spec).fit(frame).scorer(), rows


def scorer(job, peer, path, out, db):
    """scikit-learn is given a list, which it takes faster than a frame."""
    fitted, rows = served(job, peer, path)
    return lambda: fitted.transform([list(rows.pop().values())]) if peer else fitted(rows.pop())


def start(job, peer, path, out, db):
    """A whole process that loads a saved model and scores a row. Its peak is not known: it starts from this one's."""
    (fitted, (row, *_)), saved = served(job, peer, path), out.with_suffix(".saved")
    saved.unlink(missing_ok=True)
    if peer:
        saved.write_bytes(pickle.dumps(fitted))
        code = f"import pickle; pickle.load(open({str(saved)!r}, 'rb')).transform([{list(row.values())}])"
    else:
        fitted.save(saved)
        code = f"import sqlenc; sqlenc.load_scorer({str(saved)!r})({row})"
    return lambda: subprocess.run([sys.executable, "-c", code], check=True)


def postgresql(job, peer, path, out, db):
    """From the table `clicks` to another table: inside the database, or by COPY out, the peer, and COPY back."""
    import psycopg
    import pyarrow as pa
    import pyarrow.csv

    import sqlenc

    def copy_in(table, frame):
        types = {"i": "bigint", "f": "double precision", "O": "text"}
        columns = ", ".join(f"{name} {types[dtype.kind]}" for name, dtype in frame.dtypes.items())
        connection.execute(f"drop table if exists {table}; create table {table} ({columns})")
        pa.csv.write_csv(pa.Table.from_pandas(frame), text := io.BytesIO())
        with connection.cursor().copy(f"copy {table} from stdin (format csv, header)") as copy:
            copy.write(text.getbuffer())

    def round_trip():
        text = io.BytesIO()
        with connection.cursor().copy("copy clicks to stdout (format csv, header)") as copy:
            text.writelines(copy)
        options = pa.csv.ConvertOptions(column_types=dict.fromkeys(job.encoded, pa.string()))
        frame = pa.csv.read_csv(io.BytesIO(text.getvalue()), convert_options=options).to_pandas()
        copy_in("features", beside(frame, peer.encode(frame, job.encoded)))

    connection = psycopg.connect(db.replace("+psycopg", ""), autocommit=True)
    if LOADED.get(db) != path:
        copy_in("clicks", read(job, path))
        connection.execute("vacuum analyze clicks")
        LOADED[db] = path
    return (
        round_trip if peer else lambda: sqlenc.Encoder(job.spec, db).fit_transform("clicks", "features", overwrite=True)
    )


INTERFACES = {
    each.__name__: each
    for each in (files, csv, frames, first, command, score, scorer, start, update, search, postgresql)
}


def warm_up(job, peer, out):
    """Run the job on a few rows, so that no side is timed on its imports."""
    small = replace(job.data, rows=200)
    small.write(path := out.with_name("warm-up.parquet"))
    files(job, peer, path, out, None)()


def main(name, side, path, out, db):
    job, out = JOBS[name], Path(out)
    peer = next((peer for peer in job.peers if peer.name == side), None)
    if db == "once":
        files(job, peer, path, out, None)()
        return
    if job.interface not in ("command", "update", "first"):
        warm_up(job, peer, out)
    run, times = INTERFACES[job.interface](job, peer, path, out, db), []
    is_served = job.interface == "scorer"
    while len(times) < (REQUESTS if is_served else MAX_RUNS) and sum(times) < ENOUGH_SECONDS:
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
        if hasattr(run, "undo"):
            run.undo()
    who = resource.RUSAGE_CHILDREN if job.interface == "command" else resource.RUSAGE_SELF
    peak = resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = statistics.median(times) if is_served else min(times)
    print(json.dumps({"seconds": seconds, "peak": None if job.interface == "start" else peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
