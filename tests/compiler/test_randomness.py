"""The statistical promises of sketches, hashing, noise and folds. Every draw is seeded, so none of these can flake.

The conformance suite shows that each engine draws the same numbers, so most of these run on frames alone.
"""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlenc
from harness import Fitted, assert_close, numbers


def spec(*encoders, **training):
    return {"target": "y", "training": {"scheme": "in_sample"} | training, "keep": "none", "encoders": list(encoders)}


def sketch(width, depth):
    stats = ["positives", "negatives"]
    return {"type": "bin_count", "columns": ["c"], "stats": stats, "sketch": {"width": width, "depth": depth}}


@pytest.fixture(scope="module")
def tosses():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"c": rng.integers(0, 4, 10_000), "y": rng.integers(0, 2, 10_000)})


@pytest.mark.parametrize("depth", [1, 4])
def test_a_sketch_never_under_counts_and_meets_its_error_bound(depth):
    rng, width = np.random.default_rng(0), 128
    frame = pd.DataFrame({"c": rng.zipf(1.3, 20_000) % 10**6, "y": (rng.random(20_000) < 0.3).astype(int)})
    exact = pd.crosstab(frame["c"], frame["y"])[[1, 0]]
    assert len(exact) > 10 * width
    encoder = sqlenc.Encoder(spec(sketch(width, depth)))
    encoder.fit(frame)
    excess = numbers(encoder.transform(pd.DataFrame({"c": exact.index}))) - numbers(exact)
    assert excess.min() >= 0
    assert excess.max() > 0
    # Cormode and Muthukrishnan: the excess passes e * total / width with probability at most exp(-depth).
    assert ((excess > math.e * numbers(exact.sum()) / width).mean(axis=0) <= math.exp(-depth)).all()


def test_the_stored_size_of_a_sketch_does_not_grow_with_the_categories(engine):
    def stored_rows(categories):
        before = set(engine.tables())
        source = engine.put(pd.DataFrame({"c": np.arange(1200) % categories, "y": np.arange(1200) % 7 % 2}))
        sqlenc.Encoder(spec(sketch(8, 3)) | {"name": engine.new_name("model")}, db=engine.db).fit(source)
        return sum(len(engine.get(table)) for table in set(engine.tables()) - before - {source})

    few = stored_rows(200)
    assert 8 * 3 <= few < 200
    assert stored_rows(1200) <= few


def test_signed_hashing_keeps_inner_products_in_expectation():
    """Each pair of texts shares 4 of its 10 words. Pairs have their own words, so they hash independently."""
    pairs = 2000
    texts = [" ".join(f"w{pair}_{i}" for i in range(start, start + 10)) for pair in range(pairs) for start in (0, 6)]

    def inner_products(signed):
        encoder = {"type": "hash", "columns": ["c"], "tokens": True, "layout": "wide", "buckets": 16, "signed": signed}
        vectors = numbers(sqlenc.Encoder({"encoders": [encoder]}).fit_transform(pd.DataFrame({"c": texts})))
        return (vectors[::2] * vectors[1::2]).sum(axis=1)

    signed, unsigned = inner_products(True), inner_products(False)
    assert abs(signed.mean() - 4) < 4 * stats.sem(signed)
    assert abs(unsigned.mean() - (4 + 96 / 16)) < 4 * stats.sem(unsigned)


@pytest.mark.parametrize(
    ("noise", "distribution"),
    [({"laplace": 0.3}, stats.laplace(scale=0.3)), ({"gaussian": 0.3}, stats.norm(scale=0.3))],
    ids=["laplace", "gaussian"],
)
def test_noise_has_its_distribution_and_is_drawn_anew_for_each_output(tosses, noise, distribution):
    plain = [
        {"type": "target", "columns": ["c"]},
        {"type": "woe", "columns": ["c"]},
        {"type": "bin_count", "columns": ["c"], "stats": ["positives", "negatives"]},
    ]
    noisy = sqlenc.Encoder(spec(*(encoder | {"noise": noise} for encoder in plain))).fit_transform(tosses)
    draws = numbers(noisy) - numbers(sqlenc.Encoder(spec(*plain)).fit_transform(tosses))
    assert (stats.kstest(draws, distribution.cdf).pvalue > 0.001).all()
    related = np.column_stack([draws, np.roll(draws[:, 0], 1), tosses["y"]])
    assert np.abs(np.corrcoef(related, rowvar=False) - np.eye(6)).max() < 0.04


def test_noise_never_touches_scoring_and_counts_stay_positive(engine):
    frame = pd.DataFrame({"c": list("aabbbc") * 4, "y": [0, 1, 1, 1, 1, 0] * 4})
    plain = [{"type": "target", "columns": ["c"]}, {"type": "bin_count", "columns": ["c"]}]
    noisy = Fitted(engine, spec(*(encoder | {"noise": {"laplace": 5}} for encoder in plain)), frame)
    expected = Fitted(engine, spec(*plain), frame).train
    assert_close(noisy.score(frame), expected)
    assert (noisy.train["c_target"] != expected["c_target"]).all()
    assert noisy.train[["c_positives", "c_negatives"]].min(axis=None) == 0


@pytest.mark.parametrize(
    ("scheme", "options"), [("kfold", {}), ("expanding", {}), ("in_sample", {"noise": {"gaussian": 1}})]
)
def test_the_seed_decides_the_draw(tosses, scheme, options):
    encoder = {"type": "target", "columns": ["c"], "smoothing": 1, **options}
    first, again, other = (
        numbers(sqlenc.Encoder(spec(encoder, scheme=scheme, seed=seed)).fit_transform(tosses)) for seed in (1, 1, 2)
    )
    assert_close(again, first)
    assert (np.abs(other - first) > 1e-9).mean() > 0.9


def test_stratified_folds_share_out_each_class_evenly(tosses):
    frame = tosses.assign(c="k", y=(tosses.index % 100 == 0).astype(int))
    encoder = {"type": "bin_count", "columns": ["c"], "stats": ["positives", "negatives"]}
    seen = sqlenc.Encoder(spec(encoder, scheme="kfold", folds=5, stratify=True)).fit_transform(frame)
    # Every fold sees four fifths of each class, and its counts are scaled to all five folds.
    assert_close(seen.drop_duplicates(), [[80 * 5 / 4, 7920 * 5 / 4]])
