"""The leak tests can fail: each scheme is broken on purpose, in a copy of the templates."""

import shutil
from functools import partial

import pytest
import test_leakage as leakage

from sqlenc.compiler import dialects

FOLDS = partial(leakage.test_no_label_of_a_fold_changes_the_encoding_of_that_fold, seed=1, task="regression")
TIES = partial(leakage.test_nothing_tied_later_or_within_the_delay_changes_an_encoding, task="multiclass", options={})
TIME = partial(TIES, task="regression", options={"delay": 3})
SHUFFLE = partial(leakage.test_with_a_fixed_prior_a_label_does_not_change_its_own_row, scheme="shuffle")
ONE_OUT = partial(SHUFFLE, scheme="leave_one_out")
HOLDOUT = leakage.test_no_label_after_the_cutoff_changes_a_holdout_encoding
WINDOW = leakage.test_nothing_older_than_the_window_changes_an_encoding
FRAMES = partial(leakage.test_no_row_at_or_after_a_time_changes_the_features_up_to_it, seed=0)

LATER_FOLDS = "sql.schemes.before(measure, value, partition, 'cells.fold desc')"
YET_TO_LEAVE = "(measure, leaving, partition, sequence ~ ' desc')"
ALL_EARLIER = "(measure, own, sql.select.keys('changes', keys), sequence)"
MUTATIONS = {
    "a row sees its own fold": (FOLDS, "schemes", LATER_FOLDS, "value"),
    "m comes from all folds": (FOLDS, "schemes", "else changes.{{ term }} end", "else 0 end"),
    "quantiles come from all folds": (FOLDS, "quantile", "folds.fold <> stacked.fold", "true"),
    "joint fits on all folds": (FOLDS, "joint", "then {{ label }} end", "or true then {{ label }} end"),
    "a holdout row sees its own side": (HOLDOUT, "schemes", " - cells.{{ measure.name }} as", " as"),
    "a row sees its ties": (TIES, "schemes", "and 1 preceding", "and current row"),
    "labels arrive at once": (TIME, "time", "('cells.moment', span.lag, time)", "('cells.moment', 0, time)"),
    "nothing leaves the window": (WINDOW, "time", YET_TO_LEAVE, ALL_EARLIER),
    "a frame ends at the row itself": (FRAMES, "time", "~ end ~ ' preceding'", "~ '0 preceding'"),
    "a shuffled row sees itself": (SHUFFLE, "schemes", "and 1 preceding", "and current row"),
    "a row is not left out": (ONE_OUT, "stacks", "'coalesce(' ~ value ~ ', 0)' if", "'0' if"),
}


@pytest.fixture
def templates(tmp_path, monkeypatch):
    monkeypatch.setattr(dialects, "TEMPLATES", shutil.copytree(dialects.TEMPLATES, tmp_path / "templates"))
    dialects.get_dialect.cache_clear()
    yield dialects.TEMPLATES
    dialects.get_dialect.cache_clear()


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_broken_scheme_is_caught(engine, templates, mutation):
    test, name, sound, broken = MUTATIONS[mutation]
    path = next(templates.glob(f"*/{name}.sql"))
    assert path.read_text().count(sound) == 1
    path.write_text(path.read_text().replace(sound, broken))
    with pytest.raises(AssertionError, match="rows differ"):
        test(engine)
