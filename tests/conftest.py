"""The `engine` fixture: a test that asks for it runs once on each engine, in an empty database.

SQLENC_TEST_ENGINES=duckdb,sqlite picks the engines; mysql, trino, spark, zetasql and fakesnow run only when named.
One that is not installed is skipped, or fails when CI=true.
A test that is about one engine says `@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)`.
One that is marked `many_fits` runs on the slower engines only when SQLENC_TEST_ENGINES names them.
One that is marked `both_strategies` also runs on `coded`: DuckDB, given frames in the place of tables.
"""

import contextlib
import os

import pytest

from engines import DEFAULT, ENGINES

NAMED = os.environ.get("SQLENC_TEST_ENGINES", "").replace(",", " ").split()
CHOSEN = NAMED or DEFAULT
QUICK = ("duckdb", "coded", "sqlite", "postgresql")


def pytest_configure(config):
    config.addinivalue_line("markers", "many_fits: by default, runs only on the quick engines")
    config.addinivalue_line("markers", "both_strategies: also runs with coded keys")
    unknown = [name for name in CHOSEN if name not in ENGINES]
    if unknown:
        raise pytest.UsageError(f"SQLENC_TEST_ENGINES names {', '.join(unknown)}; choose from {', '.join(ENGINES)}")


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers
    if "engine" in metafunc.fixturenames and not any("engine" in mark.args[0] for mark in marks("parametrize")):
        coded = ["coded"] if "duckdb" in CHOSEN and any(marks("both_strategies")) else []
        metafunc.parametrize("engine", [*CHOSEN, *coded], indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_slow(item):
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        return item.get_closest_marker("many_fits") and engine not in (None, *QUICK, *NAMED)

    config.hook.pytest_deselected(items=list(filter(is_slow, items)))
    items[:] = [item for item in items if not is_slow(item)]


def pytest_terminal_summary(terminalreporter):
    for name in CHOSEN:
        if missing := ENGINES[name].missing():
            terminalreporter.write_line(f"Engine {name} was not tested: it needs {missing}", yellow=True)


@pytest.fixture(scope="session")
def started():
    """Gives the engine of a name, started on first use and stopped when the run ends."""
    running = {}

    def start(name):
        if name not in running:
            engine = ENGINES[name]()
            stops.callback(engine.stop)
            engine.start()
            running[name] = engine
        return running[name]

    with contextlib.ExitStack() as stops:
        yield start


@pytest.fixture
def engine(request, started, tmp_path_factory):
    name = request.param
    if (name if name != "coded" else "duckdb") not in CHOSEN:
        pytest.skip(f"{name} is not in SQLENC_TEST_ENGINES")
    if missing := ENGINES[name].missing():
        give_up = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
        give_up(f"{name} needs {missing}")
    engine = started(name)
    engine.open(tmp_path_factory.mktemp(name))
    yield engine
    engine.close()
