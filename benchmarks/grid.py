"""Times sqlenc alone on every encoder and scheme, through every interface and at several sizes, as a Markdown table.

python benchmarks/grid.py                                          all the cells
python benchmarks/grid.py --rows 20000000 --interfaces postgresql  others
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from contest import INTERFACES, warm_up
from jobs import CATALOGUE, HEADLINE
from speed import start_postgresql

SIZES = {
    "files": [1_000, 100_000, 2_000_000, 20_000_000],
    "frames": [1_000, 100_000, 2_000_000],
    "command": [1_000, 100_000, 2_000_000],
    "postgresql": [1_000, 100_000, 2_000_000],
}
JOBS = [job for job in [*HEADLINE, *CATALOGUE] if job.interface == "files"]


def seconds(job, folder, db):
    """The best of as many runs as start within half a second."""
    if not (path := folder / job.data.file_name).exists():
        job.data.write(path)
    run, times = INTERFACES[job.interface](job, None, path, folder / "ours.parquet", db), []
    while sum(times) < 0.5:
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--interfaces", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--data", type=Path, help="a folder that keeps the generated data between runs")
    arguments = parser.parse_args()
    cells = [(interface, rows) for interface in arguments.interfaces for rows in arguments.rows or SIZES[interface]]
    with ExitStack() as stack:
        folder = arguments.data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        db = start_postgresql(stack, folder) if "postgresql" in arguments.interfaces else ""
        cells = [cell for cell in cells if db or cell[0] != "postgresql"]
        warm_up(JOBS[0], None, folder / "ours.parquet")
        columns = [
            [seconds(replace(job, interface=interface, data=replace(job.data, rows=rows)), folder, db) for job in JOBS]
            for interface, rows in cells
        ]
    print("| Seconds |", " | ".join(f"{interface}, {rows:,}" for interface, rows in cells), "|")
    print("| --- |" + " ---: |" * len(cells))
    for job, *times in zip(JOBS, *columns, strict=True):
        print(f"| {job.name} |", " | ".join(f"{each:.2g}" if each < 10 else f"{each:.0f}" for each in times), "|")


if __name__ == "__main__":
    main()
