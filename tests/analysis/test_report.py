"""The report's figures, its flags, and its page in a browser."""

import html
import json
import math
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import samples
import sqlenc
from harness import Fitted
from sqlenc.analysis.report.measuring import TRIED_M

RELATIVE, COUNTS = "w", {"column": "w", "counts": True}
HOSTILE = [
    "<script>document.title = 'ran'</script>",
    "</title></svg><img src=/image>",
    '"><link rel=stylesheet href=/css>',
]


def target(*columns, **options):
    return {"target": "y", "encoders": [{"type": "target", "columns": list(columns), **options}]}


def profiles(report):
    return {section.name: section.profile for section in report.figures.sections}


def titles(report):
    return {name: [flag.title for flag in found] for name, found in report.flags.items()}


def slowly_explained(categories, labels):
    """The share of the variance that is explained when each row is left out in turn, at the best m."""
    centred, best = np.array(labels) - np.mean(labels), 0
    for m in TRIED_M:
        errors = 0
        for row, category in enumerate(categories):
            others = [centred[each] for each, value in enumerate(categories) if value == category and each != row]
            errors += (centred[row] - sum(others) / (len(others) + m)) ** 2
        best = max(best, 1 - errors / sum(centred**2))
    return best


def test_the_figures_of_a_binary_target(engine):
    c, y = ["a"] * 20 + ["b"] * 15 + [None] * 4 + ["d"], [1] * 16 + [0] * 4 + [1] * 3 + [0] * 12 + [1, 0, 0, 0, 1]
    model = Fitted(engine, target("c", smoothing=4), pd.DataFrame({"c": c, "y": y}))
    before = engine.tables()
    new = model.put(pd.DataFrame({"c": ["a"] * 2 + ["b"] * 5 + [None, "x", "y"]}))
    profile = profiles(model.encoder.report(new))["c"]
    assert set(engine.tables()) - set(before) == {new}
    assert (profile.categories, profile.missing, profile.rare, profile.smoothing) == (4, 0.1, 0.125, "4 (fixed)")
    assert [(each.values, each.rows, each.fresh_share) for each in profile.sample] == [
        (("a",), 20, 0.2),
        (("b",), 15, 0.5),
        ((None,), 4, 0.1),
        (("d",), 1, 0),
    ]
    assert (profile.sample[0].mean, profile.sample[0].smoothed) == pytest.approx((0.8, (16 + 4 * 21 / 40) / 24))
    assert profile.signal.explained == pytest.approx(slowly_explained(c, y))
    information = sum((p / 21 - q / 19) * math.log(p / 21 / (q / 19)) for p, q in [(16, 4), (3, 12), (1, 3)])
    information += 1 / 21 * math.log(2 / 23 / (1 / 21))  # d has no negatives
    assert profile.signal.information == pytest.approx(information)
    shares = [((old + 0.5) / 40, (now + 0.5) / 10) for old, now in [(20, 2), (15, 5), (5, 3)]]
    assert profile.drift.stability == pytest.approx(sum((a - b) * math.log(a / b) for a, b in shares))
    assert profile.drift.unseen == pytest.approx(0.2)


def test_the_figures_of_a_large_target(engine):
    c, y = list("aaabbbbccd"), [1, 2, 4, 7, 9, 8, 6, 3, 5, 12]
    model = Fitted(engine, target("c", center=True), pd.DataFrame({"c": c, "y": np.array(y) + 1e9}))
    profile = profiles(model.encoder.report())["c"]
    assert profile.signal.explained == pytest.approx(slowly_explained(c, y))
    # Smoothed is (4 * 7.5 + m * 5.7) / (4 + m), which gives m back.
    smoothed = profile.sample[0].smoothed - 1e9
    assert float(profile.smoothing) == pytest.approx(4 * (7.5 - smoothed) / (smoothed - 5.7), rel=0.01)


def every_encoder(engine, scheme, task, weight):
    encoders = samples.spec(scheme, task)["encoders"] + samples.code_encoders()
    model = Fitted(engine, samples.spec(scheme, task, weight, encoders), samples.sample())
    report = model.encoder.report(model.put(samples.new_rows()))
    whole = "shop (all earlier rows)" if scheme == "window" else "shop"
    assert profiles(report)[whole].categories == samples.sample()["shop"].nunique(dropna=False)
    assert "zip within city, country" in report.html
    assert not re.search(r"\b(nan|inf|None)\b", report.html)


def test_every_encoder_has_a_report(engine):
    every_encoder(engine, "kfold", "binary", "copies")


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
@pytest.mark.parametrize(
    ("scheme", "task", "weight"), [("window", "multiclass", None), ("holdout", "regression", samples.SHARES)]
)
def test_every_task_has_a_report(engine, scheme, task, weight):
    every_encoder(engine, scheme, task, weight)


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [({"type": "one_hot"}, "Rows in each category"), ({"type": "hash", "layout": "sparse"}, "It is hashed")],
)
def test_a_report_needs_no_target(encoder, expected):
    rows = pd.DataFrame({"c": ["a"]})
    assert expected in sqlenc.Encoder({"encoders": [encoder | {"columns": ["c"]}]}).fit(rows).report(rows).html


@pytest.mark.parametrize("weight", [None, RELATIVE, COUNTS], ids=["none", "relative", "counts"])
@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
def test_a_leak_is_flagged_and_a_column_that_memorises_is_not(task, weight):
    rng, size = np.random.default_rng(1), 4000
    level = rng.integers(0, 2 if task == "binary" else 4, size)
    rows = pd.DataFrame(
        {
            "y": {"binary": level, "regression": level + rng.normal(0, 0.1, size), "multiclass": level.astype(str)}[
                task
            ],
            "leak": level * 50 + rng.integers(0, 50, size),
            "useful": np.where(rng.random(size) < 0.2, level, rng.integers(0, 4, size)),
            "noise": rng.integers(0, 30, size),
            "unique": rng.integers(0, 20 * size, size),
            "constant": 1,
            "w": rng.integers(50, 100, size),
        }
    )
    spec = target("leak", "useful", "noise", "unique", "constant") | {"target": {"column": "y", "task": task}}
    assert titles(sqlenc.Encoder(spec | {"weight": weight}).fit(rows).report()) == {
        "leak": ["Possible leak"],
        **{name: ["No signal"] for name in ("noise", "unique", "constant")},
    }


@pytest.mark.parametrize(
    ("weight", "limit", "flags"),
    [(RELATIVE, 0.01, {"noise": ["No signal"]}), (COUNTS, 0.4, {})],
    ids=["relative", "counts"],
)
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_uneven_weights_in_small_categories_are_not_taken_for_a_leak(task, weight, limit, flags):
    rng, size = np.random.default_rng(3), 6000
    y = rng.integers(0, 2, size) if task == "binary" else rng.normal(size=size)
    rows = pd.DataFrame({"y": y, "noise": np.arange(size) // 6, "w": np.where(rng.random(size) < 0.02, 1e4, 1)})
    report = sqlenc.Encoder(target("noise") | {"weight": weight}).fit(rows).report()
    assert profiles(report)["noise"].signal.explained < limit
    assert titles(report) == flags


@pytest.mark.parametrize("weight", [RELATIVE, COUNTS], ids=["relative", "counts"])
def test_class_weights_hide_no_leak_and_no_signal(weight):
    rng, size = np.random.default_rng(4), 6000
    y = (rng.random(size) < 0.05).astype(int)
    leak = y * 1000 + rng.integers(0, 40, size)
    rows = pd.DataFrame({"y": y, "w": 1 + 19 * y, "leak": leak, "useful": rng.integers(0, 200 - 100 * y)})
    assert titles(sqlenc.Encoder(target("leak", "useful") | {"weight": weight}).fit(rows).report()) == {
        "leak": ["Possible leak"]
    }


def test_drift_is_flagged_and_a_long_tail_is_not():
    rng = np.random.default_rng(2)

    def draw(size, shares, first):
        return pd.DataFrame(
            {
                "steady": rng.integers(0, 60, size),
                "tail": rng.integers(0, 5000, size),
                "moved": rng.choice(3, size, p=shares),
                "renamed": rng.integers(first, first + 600, size),
            }
        )

    rows = draw(5000, [0.7, 0.2, 0.1], 0)
    encoder = sqlenc.Encoder({"encoders": [{"type": "count", "columns": list(rows)}]}).fit(rows)
    assert titles(encoder.report(draw(200, [0.2, 0.2, 0.6], 300))) == {"moved": ["Drift"], "renamed": ["Many unseen"]}
    with pytest.raises(sqlenc.DataError, match="no rows to compare"):
        encoder.report(rows.iloc[:0])


def test_saving_replaces_nothing_unasked(tmp_path):
    source, page = tmp_path / "rows.csv", tmp_path / "report.html"
    source.write_text("c,y\n東京,1\nb,0\n", encoding="utf-8")
    report = sqlenc.Encoder(target("c")).fit(source).report(source)
    page.write_text("mine")
    for path, overwrite, expected in [
        (page, False, "exists"),
        (source, True, "the source"),
        (page / "x", True, "folder"),
    ]:
        with pytest.raises(sqlenc.DataError, match=expected):
            report.save(path, overwrite)
    assert page.read_text() == "mine"
    report.save(page, overwrite=True)
    assert page.read_text(encoding="utf-8") == report.html
    assert sorted(tmp_path.iterdir()) == [page, source]


NOTEBOOK = """<!doctype html><link rel="icon" href="data:,"><iframe id="page" src="/report"></iframe>{cell}
<pre id="found"></pre>
<script>
onload = () => {{
  const page = document.getElementById("page").contentWindow;
  document.getElementById("found").textContent = JSON.stringify({{
    requests: page.performance.getEntriesByType("resource").map(entry => entry.name),
    active: page.document.querySelectorAll("script, img, link[rel=stylesheet]").length,
    title: page.document.title,
    cells: [...page.document.querySelectorAll("td.value")].map(cell => cell.textContent.trim()),
    marks: page.document.querySelectorAll("circle").length,
    styles: document.styleSheets.length,
  }});
}};
</script>"""


def in_chromium(pages, profile):
    """The document at /, once it has loaded, and the paths that were asked for."""
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)("needs Chromium on PATH")
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={profile}", "--dump-dom"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            command = [browser, *flags, f"http://127.0.0.1:{server.server_port}/"]
            return subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode(), asked
        finally:
            server.shutdown()


def test_in_a_browser_it_requests_nothing_and_markup_stays_text(tmp_path):
    rows = pd.DataFrame({HOSTILE[0]: HOSTILE * 2, "y": [0, 1, 1, 0, 0, 1]})
    report = sqlenc.Encoder(target(HOSTILE[0]) | {"name": HOSTILE[1]}).fit(rows).report(rows)
    # Without its policy, so that the browser is not what stops a request or a script.
    unguarded, policies = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", report.html)
    document, asked = in_chromium({"/": NOTEBOOK.format(cell=report._repr_html_()), "/report": unguarded}, tmp_path)
    assert (policies, asked) == (1, ["/", "/report"])
    assert json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', document)[1])) == {
        "requests": [],
        "active": 0,
        "title": f"{HOSTILE[1]} · sqlenc report",
        "cells": [HOSTILE[0], *sorted(HOSTILE)],
        "marks": 6,
        "styles": 0,
    }
