"""Times sqlenc beside its peers, checks that their outputs agree, and prints a Markdown table for each group.

python benchmarks/speed.py                 everything
python benchmarks/speed.py headline hash   some groups or jobs
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from jobs import GROUPS, JOBS

HERE = Path(__file__).parent


def apart(function, *arguments):
    """Call it in another process: a child's peak memory starts from its parent's, so this one stays small."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def measure(job, side, path, out, db):
    command = [sys.executable, HERE / "contest.py", job.name, side, path, out, db]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def check_agreement(ours, theirs):
    import numpy as np
    import pyarrow.parquet as pq

    for mine, other in zip(pq.read_table(ours).columns, pq.read_table(theirs).columns, strict=True):
        np.testing.assert_allclose(mine.to_numpy(), other.to_numpy(), rtol=1e-9, atol=1e-9)


def run(job, folder, db):
    """sqlenc's measurement, and the name and measurement of the fastest peer."""
    path, ours, theirs = folder / job.data.file_name, folder / "ours.parquet", folder / "theirs.parquet"
    if not path.exists():
        apart(job.data.write, path)
    mine, others = measure(job, "sqlenc", path, ours, db), []
    for peer in job.peers:
        others.append((peer.name, measure(job, peer.name, path, theirs, db)))
        if peer.same:
            apart(check_agreement, ours, theirs)
    return mine, min(others, key=lambda other: other[1]["seconds"], default=None)


def cells(measured):
    return [f"{measured['seconds']:.3g} s", f"{measured['peak'] / 1e9:.2f} GB" if measured["peak"] else ""]


def row(job, mine, fastest):
    if fastest is None:
        return [job.name, *cells(mine), *[""] * 5]
    name, theirs = fastest
    ratio = theirs["seconds"] / mine["seconds"]
    compared = "yes" if any(peer.same for peer in job.peers) else ""
    return [job.name, *cells(mine), name, *cells(theirs), f"{ratio:.{1 if ratio > 1.5 else 2}f}", compared]


def start_postgresql(stack, folder):
    sys.path.append(str(HERE.parent / "tests" / "support"))
    from engines import PostgreSQL

    if missing := PostgreSQL.missing():
        print(f"The PostgreSQL jobs are left out: they need {missing}.", file=sys.stderr)
        return ""
    server = PostgreSQL()
    stack.callback(server.stop)
    server.start()
    return server.create_database(folder)


def draw(results, path):
    import matplotlib.pyplot as plt

    _, axes = plt.subplots(figsize=(9, 0.34 * len(results) + 0.9), layout="constrained")
    ratios = [theirs["seconds"] / mine["seconds"] for _, mine, (_, theirs) in results]
    labels = [f"{job}  ({name})" for job, _, (name, _) in results]
    colours = ["#2a7f62" if ratio >= 1 else "#b5533c" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2g}x" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlim=(min(ratios) / 2, max(ratios) * 2), xlabel="times as fast as the peer in brackets")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    plt.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="GROUP_OR_JOB", default=list(GROUPS))
    parser.add_argument("--data", type=Path, help="a folder that keeps the generated data between runs")
    parser.add_argument("--chart", type=Path, help="draw the headline jobs in this PNG file")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*GROUPS, *JOBS}:
        parser.error(f"unknown: {sorted(unknown)}; choose from {[*GROUPS, *JOBS]}")
    with ExitStack() as stack:
        folder = arguments.data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        db = None
        for group, jobs in GROUPS.items():
            results = []
            for job in (job for job in jobs if {group, job.name} & {*arguments.names}):
                if job.interface == "postgresql" and not (db := start_postgresql(stack, folder) if db is None else db):
                    continue
                if not results:
                    print(f"\n| {group} | sqlenc | Peak | Fastest peer | Time | Peak | Ratio | Outputs agree |")
                    print("| --- | ---: | ---: | --- | ---: | ---: | ---: | --- |")
                results.append((job, *run(job, folder, db or "")))
                print("|", " | ".join(row(*results[-1])), "|", flush=True)
            if arguments.chart and results and group == "headline":
                apart(draw, [(job.name, *rest) for job, *rest in results if rest[1]], arguments.chart)


if __name__ == "__main__":
    main()
