"""A scorecard's figures: the mapping of a binary target, the summary, and the report on bins and several targets."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlenc
from harness import Fitted, assert_close
from sqlenc.cli import commands

EDGES = [5, 20, 100]
BINS = ["(-inf, 5)", "[5, 20)", "[20, 100)", "[100, inf)", "-999", None]
SPEC = {
    "target": "bad",
    "derive": {"band": {"from": "income", "bins": EDGES, "special": [-999]}},
    "encoders": [{"type": "woe", "columns": ["band", "home", ["band", "home"]]}, {"type": "hash", "columns": ["job"]}],
}


def loans(size=400):
    rng = np.random.default_rng(5)
    income = rng.choice([1, 7, 50, 200, -999, np.nan], size, p=[0.1, 0.2, 0.3, 0.15, 0.15, 0.1])
    return pd.DataFrame(
        {
            "income": income,
            "home": rng.choice(["rent", "own"], size),
            "job": "clerk",
            "bad": (rng.random(size) < np.where(income < 20, 0.5, 0.2)).astype(int),
            "loss": rng.normal(np.where(income > 20, 1, 0)),
            "late": (rng.random(size) < 0.3).astype(int),
            "w": rng.uniform(0.1, 3, size),
        }
    )


def plain(series):
    return [None if pd.isna(value) else value for value in series]


def optimal_table(rows, weights=None):
    from optbinning import OptimalBinning

    binning = OptimalBinning(
        user_splits=EDGES, user_splits_fixed=[True] * 3, monotonic_trend=None, special_codes=[-999]
    )
    table = binning.fit(rows["income"].to_numpy(), rows["bad"].to_numpy(), weights).binning_table.build()
    assert list(binning.splits) == EDGES
    return table


def test_the_figures_are_those_of_optbinning(engine):
    rows = loans()
    encoder, table = Fitted(engine, SPEC, rows).encoder, optimal_table(rows)
    found, summary = encoder.mapping("band"), encoder.summary()
    assert plain(found["band"]) == BINS
    assert_close(
        found[["positives", "negatives", "rate", "information_value"]],
        table[["Event", "Non-event", "Event rate", "IV"]][:-1],
    )
    assert list(summary) == ["column", "categories", "missing_share", "explained_variance", "information_value"]
    assert list(summary["column"]) == ["band", "home", "band_x_home", "job"]
    assert plain(summary["categories"]) == [6, 2, 12, None]
    missing = rows["income"].isna().mean()
    assert_close(summary["missing_share"], [missing, 0, missing, None])
    assert summary["information_value"][0] == pytest.approx(table["IV"]["Totals"])
    assert summary["information_value"][2] == pytest.approx(encoder.mapping("band_x_home")["information_value"].sum())
    signal = encoder.report().figures.sections[0].profile.signal
    assert_close(summary.iloc[0, 3:], [signal.explained, signal.information])


@pytest.mark.parametrize("counts", [False, True])
def test_weights_count_as_they_do_in_optbinning(counts):
    rows = loans().assign(w=lambda rows: np.ceil(rows["w"]))
    found = sqlenc.Encoder(SPEC | {"weight": {"column": "w", "counts": counts}}).fit(rows).mapping("band")
    table = optimal_table(rows.loc[rows.index.repeat(rows["w"])])
    assert_close(found[["positives", "information_value"]], table[["Event", "IV"]][:-1])


def test_a_category_that_lacks_a_class_is_regularized(engine):
    rows = pd.DataFrame({"c": list("aaaabbbccd"), "y": [1, 0, 0, 0, 1, 1, 1, 0, 0, None]})
    spec = {"target": "y", "training": {"scheme": "in_sample"}}
    found = Fitted(engine, spec | {"encoders": [{"type": "woe", "columns": "c", "regularization": 0.5}]}, rows)
    expected = [
        (1 / 4 - 3 / 5) * math.log(1 / 4 / (3 / 5)),
        3 / 4 * math.log(3.5 / 5 / (0.5 / 6)),
        -2 / 5 * math.log(0.5 / 5 / (2.5 / 6)),
        0,
    ]
    assert_close(found.encoder.mapping("c")["information_value"], expected)
    assert_close(found.encoder.mapping("c")["rate"], [0.25, 1, 0, None])


def test_each_of_several_targets_has_the_figures_that_it_would_alone():
    rows, encoders = loans(), [{"type": "target", "columns": ["band"]}, {"type": "count", "columns": ["band"]}]
    joint = {"type": "joint", "columns": ["home", "band"]}
    spec = SPEC | {"target": ["bad", "loss", "late"], "encoders": [*encoders, joint]}
    both = sqlenc.Encoder(spec).fit(rows)
    for target in spec["target"]:
        alone = sqlenc.Encoder(spec | {"target": target}).fit(rows)
        names = ["explained_variance", "information_value"]
        assert_close(both.summary()[[f"{name}_{target}" for name in names]], alone.summary()[names])
        names = ["positives", "negatives", "rate", "information_value"] * (target != "loss")
        assert_close(both.mapping("band")[[f"{name}_{target}" for name in names]], alone.mapping("band")[names])
        found, wanted = (each.figures.sections[0] for each in (both.report(target=target.upper()), alone.report()))
        assert found.outputs == (f"band_target_{target}", "band_count", f"band_joint_{target}")
        assert found.profile.smoothing == wanted.profile.smoothing
        assert_close(*([[each.mean, each.smoothed] for each in one.profile.sample] for one in (found, wanted)))
    assert "rate_loss" not in both.mapping("band")
    with pytest.raises(sqlenc.ModelError, match=r"reads no target 'los'\. Did you mean 'loss'"):
        both.report(target="los")


@pytest.mark.parametrize("encoder", ["woe", "count"])
def test_the_report_draws_bins_in_their_order(encoder):
    from sqlenc.analysis.report import charts

    spec = SPEC | {"derive": {"band": {"from": "loss", "bins": 12}}, "encoders": [{"type": encoder, "columns": "band"}]}
    report = sqlenc.Encoder(spec).fit(loans()).report()
    marks = charts.chart(report.figures.sections[0].profile, report.figures.target).marks
    names = [mark.category.values[0] for mark in sorted(marks, key=lambda mark: mark.x)]
    lows = [float(name[1:].split(",")[0]) for name in names]
    assert len(lows) == 12 and lows == sorted(lows)
    cells = [report.html.index(f'<td class="value">{name}') for name in names]
    assert cells == sorted(cells)


def test_a_summary_needs_no_target():
    found = sqlenc.Encoder({"encoders": [{"type": "count", "columns": ["home"]}]}).fit(loans()).summary()
    assert_close(found.iloc[:, 1:], [[2, 0, None, None]])


def test_a_mapping_is_written_to_a_table_or_a_file(engine, tmp_path):
    encoder, table = Fitted(engine, SPEC, loans()).encoder, engine.new_name("card")
    before, wanted = set(engine.tables()), encoder.mapping("band")
    assert encoder.mapping("band", table) == encoder.mapping("band", tmp_path / "card.parquet") == 6
    assert set(engine.tables()) - before == {table}
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "card.parquet"), wanted)
    assert_close(engine.get(table).sort_values("band_woe").iloc[:, 1:], wanted.sort_values("band_woe").iloc[:, 1:])
    with pytest.raises(sqlenc.DataError, match="exists"):
        encoder.summary(table)
    assert encoder.summary(table, overwrite=True) == 4


def test_the_command(tmp_path):
    db = str(tmp_path / "models.duckdb")
    encoder = sqlenc.Encoder(SPEC | {"name": "loans", "target": ["bad", "late"]}, db).fit(loans())

    def run(*words):
        return CliRunner().invoke(commands, [*words, "--db", db])

    printed = pd.read_csv(io.StringIO(run("mapping", "loans", "BAND").stdout))
    assert plain(printed["band"]) == BINS
    assert_close(printed.iloc[:, 1:], encoder.mapping("band").iloc[:, 1:])
    assert "4 rows" in run("mapping", "loans", "--out", str(tmp_path / "summary.csv")).stderr
    assert_close(pd.read_csv(tmp_path / "summary.csv").iloc[:, 1:], encoder.summary().iloc[:, 1:])
    assert "Did you mean 'band'" in run("mapping", "loans", "bnad", "--out", "-").stderr
    run("report", "loans", "--target", "late", "--out", str(tmp_path / "late.html"))
    assert "Target <b>late</b>" in (tmp_path / "late.html").read_text()


def days():
    """Days 0 to 9. A card is in use for three days, so most have left a short window."""
    rng = np.random.default_rng(7)
    day = np.arange(300) // 30
    return pd.DataFrame({"day": day, "card": day + rng.integers(0, 3, 300), "bad": rng.integers(0, 2, 300)})


def timed(*encoders, **training):
    encoders = [each | {"columns": ["card"]} for each in encoders]
    return {"target": "bad", "training": {"scheme": "expanding", "time": "day", **training}, "encoders": encoders}


def test_a_window_is_described_as_scoring_sees_it(engine):
    rows, new = days(), pd.DataFrame({"card": np.arange(12).repeat(3)})
    model = Fitted(engine, timed({"type": "woe", "unseen": "missing"}, window=2, delay=1), rows)
    alone = sqlenc.Encoder({"target": "bad", "encoders": [{"type": "woe", "columns": "card"}]})
    alone.fit(rows[rows["day"].isin([7, 8])])
    found, wanted = model.encoder.mapping("card"), alone.mapping("card")
    assert_close(found[:4], wanted)
    assert len(found) == 12 and not found[4:][["row_count", "positives", "information_value"]].any(axis=None)
    assert found.attrs["spans"] == dict.fromkeys(found.columns[1:], "window 2, delay 1")
    summary = model.encoder.summary()
    assert list(summary.pop("span")) == ["window 2, delay 1"]
    assert_close(summary.iloc[:, 1:], alone.summary().iloc[:, 1:])
    report = model.encoder.report(model.put(new))
    assert report.figures.sections[0].profile.drift.unseen == pytest.approx(model.score(new)["card_woe"].isna().mean())
    assert "It covers: window 2, delay 1. That is 60 of the 300 rows." in report.html
    assert "Many unseen" in [flag.title for flag in report.flags["card"]]


@pytest.mark.parametrize("history", ["all", "none"])
def test_each_span_has_counts_of_its_own(history):
    rows = days()
    encoders = [
        {"type": "count", "delay": 0},
        {"type": "target", "windows": [3, "all"], "half_life": 2, "center": True},
        {"type": "ordinal"},
    ]
    encoder = sqlenc.Encoder(timed(*encoders, delay=1) | {"history": history}).fit(rows)
    found = encoder.mapping("card").set_index("card").sort_index()
    shares = {
        "_3": rows["day"].between(6, 8),
        "": rows["day"] <= 8,
        "_decay_2": (rows["day"] <= 8) * 2 ** ((rows["day"] - 8) / 2),
    }
    for end, share in shares.items():
        assert_close(found[f"row_count{end}"], share.groupby(rows["card"]).sum())
        assert_close(found[f"positives{end}"], (share * rows["bad"]).groupby(rows["card"]).sum())
        assert found.attrs["spans"][f"rate{end}"] == found.attrs["spans"][f"card_target{end}"]
    assert_close(found["row_count_delay_0"], found["card_count"])
    assert "positives_delay_0" not in found
    summary, report = encoder.summary(), encoder.report()
    assert list(summary["span"]) == ["all earlier rows", "window 3, delay 1", "delay 1"]
    assert list(summary["categories"]) == [12, 5, 11]
    outputs = [("card_count", "card_ordinal"), ("card_target_3",), ("card_target",)]
    assert [section.outputs for section in report.figures.sections] == outputs
    first, recent = report.figures.sections[1].profile.sample[0], rows[shares["_3"]]
    own = recent["bad"][recent["card"] == first.values[0]]
    assert first.smoothed == pytest.approx((own.sum() + 5 * recent["bad"].mean()) / (len(own) + 5))
    assert "card_target_decay_2 is not shown; it covers: half-life 2, delay 1." in report.html


def test_a_span_without_rows_has_a_report():
    encoder = sqlenc.Encoder(timed({"type": "target"}, delay=50)).fit(days())
    assert "That is 0 of the 300 rows" in encoder.report(days()).html
    assert list(encoder.summary()["categories"]) == [0] and not encoder.mapping("card")["row_count"].any()
