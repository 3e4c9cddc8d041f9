# Needs only Python 3.11 or later, and make. Everything is installed into $(VENV).
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# Environments of their own, for versions that cannot be installed beside the others.
SNOWFLAKE := $(abspath $(VENV))/snowflake
OLDEST := $(abspath $(VENV))/oldest

.PHONY: demo test test-fast lint test-oldest test-spark test-warehouses examples benchmark grid quality

demo: $(VENV)/.with-sklearn
	@mkdir -p build/demo
	$(BIN)/sqlenc fit examples/flights/flights.yml examples/flights/flights.csv \
		--out build/demo/train.csv --db build/demo/models.duckdb --overwrite
	@head -n 4 build/demo/train.csv
	$(BIN)/sqlenc report flights --out build/demo/report.html --db build/demo/models.duckdb --overwrite
	$(BIN)/python examples/flights/train.py

test: $(VENV)/.with-test
	$(BIN)/python -m pytest -n 2 $(ARGS)

test-fast: $(VENV)/.with-test
	SQLENC_TEST_ENGINES=duckdb $(BIN)/python -m pytest -n 2 tests/spec tests/test_cli.py tests/io/test_coded.py \
		$(addprefix tests/encoders/test_,cases.py conformance.py peers.py textbook.py) $(ARGS)

lint: $(VENV)/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-oldest: $(OLDEST)/.installed
	SQLENC_TEST_ENGINES=duckdb,sqlite $(OLDEST)/bin/python -m pytest -p no:cacheprovider \
		tests/spec tests/io/test_frames.py tests/io/test_kept.py tests/test_check.py tests/test_sklearn.py \
		-k 'not broken_primitive and not estimator_checks and not parallel'

test-spark: $(VENV)/.with-test $(VENV)/.with-test-warehouses
	SQLENC_TEST_ENGINES=spark $(BIN)/python -m pytest tests/engines/test_spark_session.py

examples: $(VENV)/.with-test
	cd examples/flights && $(BIN)/sqlenc sql flights.yml flights.csv --score new_flights > flights.sql
	cd examples/dbt && $(BIN)/sqlenc dbt

test-warehouses: $(VENV)/.with-test $(VENV)/.with-test-warehouses $(SNOWFLAKE)/.installed
	PYTHON=$(BIN)/python SNOWFLAKE_PYTHON=$(SNOWFLAKE)/bin/python bash .ci/warehouses $(ARGS)

benchmark: $(VENV)/.with-benchmark
	$(BIN)/python benchmarks/speed.py $(ARGS)

grid: $(VENV)/.with-benchmark
	$(BIN)/python benchmarks/grid.py $(ARGS)

quality: $(VENV)/.with-benchmark
	$(BIN)/python benchmarks/quality.py $(ARGS)

$(BIN)/python:
	python3 -m venv $(VENV)

$(SNOWFLAKE)/.installed: pyproject.toml
	python3 -m venv $(SNOWFLAKE)
	$(SNOWFLAKE)/bin/python -m pip install --quiet --editable '.[test-snowflake]'
	@touch $@

# The oldest scikit-learn cannot read the names of the columns in Polars 2.
$(OLDEST)/.installed: pyproject.toml
	python3 -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python .ci/oldest.py postgresql sklearn > $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m pip install --quiet --no-compile --editable . --requirement $(OLDEST)/pins.txt \
		jsonschema 'polars<2' pytest
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
