"""A week of a scheduler's job on PostgreSQL, run by a role with few rights while someone reads its output."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from sqlenc.cli import commands

SPEC = "id: id\ntarget: y\nkeep: [day]\nencoders: [{type: target, columns: [c], smoothing: 2}]\n"
DAYS, EACH, BAD_DAY = range(1, 8), 10, 4
ROWS = pd.DataFrame(
    [
        {"id": day * EACH + i, "day": day, "c": "abc"[(i * i + day) % 3], "y": i + day / 2}
        for day in range(8)
        for i in range(EACH)
    ]
)
SETUP = """
create schema raw; create schema models; create schema features;
revoke all on schema public from public;
alter table clicks set schema raw;
create table features.scored (id bigint, day bigint, c_target double precision, primary key (day, id))
    partition by range (day);
create table features.early partition of features.scored for values from (0) to (4);
create table features.late partition of features.scored for values from (4) to (9);
create view features.dashboard as select * from features.scored;
create user {job}; create user {reader};
grant usage on schema raw, features to {job};
grant usage, create on schema models to {job};
grant select, insert, delete on features.scored to {job};
grant usage on schema features, models to {reader};
grant select on features.dashboard to {reader}
"""


def expected(rows, before):
    """The smoothed mean of each row's category, over the days before this one."""
    seen = ROWS[ROWS["day"] < before]
    labels = [seen["y"][seen["c"] == c] for c in rows["c"]]
    return [(own.sum() + 2 * seen["y"].mean()) / (len(own) + 2) for own in labels]


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_a_week_in_which_every_step_is_retried(engine, tmp_path):
    job, reader = engine.new_name("job"), engine.new_name("reader")
    engine.put(ROWS, "clicks")
    engine.query(SETUP.format(job=job, reader=reader))
    engine.query(f"revoke temporary on database {engine.database} from public")
    for day in range(8):
        engine.query(f"create view raw.day_{day} as select * from raw.clicks where day = {day}")
    engine.query(f"create view raw.broken as select id, day, c, y * 100 as y from raw.day_{BAD_DAY}")
    engine.query(f"grant select on all tables in schema raw to {job}")
    (spec := tmp_path / "m.yml").write_text(SPEC)
    url = sa.make_url(engine.db)
    env = {"SQLENC_DB": str(url.set(username=job)), "SQLENC_SCHEMA": "models"}

    def run(line):
        result = CliRunner().invoke(commands, f"{line} --json", env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def twice(line):
        return [run(line).get("changed") for _ in range(2)]

    run(f"fit {spec} raw.day_0")
    twice("transform m raw.day_0 --out models.live --view")
    engine.query(f"grant select on models.live to {reader}")
    first, done = ROWS[ROWS["day"] == 0], []

    def read():
        sizes, scores = [], set()
        with sa.create_engine(
            url.set(username=reader), poolclass=sa.NullPool, isolation_level="AUTOCOMMIT"
        ).connect() as db:
            while True:
                is_last = bool(done)
                sizes.append(db.exec_driver_sql("select count(*) from features.dashboard").scalar())
                scores.add(tuple(db.exec_driver_sql("select c_target from models.live order by id").scalars()))
                if is_last:
                    return sizes, scores
                time.sleep(0.01)

    with ThreadPoolExecutor(1) as threads:
        reading = threads.submit(read)
        try:
            for day in DAYS:
                twice(f"transform m raw.day_{day} --out features.scored --mode merge")
                if day == BAD_DAY:
                    assert twice(f"update m raw.broken --batch {day}") == [True, False]
                    assert twice(f"rollback m --to {day}") == [True, False]
                assert twice(f"update m raw.day_{day} --batch {day}") == [True, False]
        finally:
            done.append(True)
    sizes, scores = reading.result()

    assert (sizes == sorted(sizes), {size % EACH for size in sizes}, sizes[-1]) == (True, {0}, EACH * len(DAYS))
    whole = [pytest.approx(expected(first, before)) for before in range(1, 9)]
    assert len([each for each in scores if list(each) not in whole]) <= 1  # the bad day, until it was rolled back
    assert list(engine.get("models.live").sort_values("id")["c_target"]) == whole[-1]
    scored = [value for day in DAYS for value in expected(ROWS[ROWS["day"] == day], day)]
    assert list(engine.get("features.dashboard").sort_values("id")["c_target"]) == pytest.approx(scored)
    assert [each["generation"] for each in run("show m")["generations"]] == [8, 7]
