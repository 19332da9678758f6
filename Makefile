PYTHON ?= python3
BIN = .venv/bin

.PHONY: run install test test-servers benchmark pictures check check-wheel

# Options go in ARGS: make run ARGS="--port 8080"
run: install
	@$(BIN)/tierflow start --demo $(ARGS)

install: .venv/installed

# Each test process has its own installation. Many tests wait for servers, so three processes keep two cores busy.
# The file order is kept: by default, files with few tests would run last, and some of them are the slowest.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# These tests need further servers, which they install from conda-forge and PyPI at first use.
test-servers: .venv/installed-dev .venv/installed-spark
	PYTHONPATH=$(CURDIR)/.venv/spark $(BIN)/pytest -m servers $(ARGS)

# The checks use a separate home, so that they never touch a real installation.
check: export TIERFLOW_HOME = $(CURDIR)/.tierflow
check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -W ignore::RuntimeWarning manage.py makemigrations --check --dry-run

benchmark: .venv/installed-dev
	@$(BIN)/python -m benchmarks $(ARGS)

pictures: .venv/installed-dev
	$(BIN)/python -m docs.pictures

check-wheel: .venv/installed-dev
	$(BIN)/pytest -m wheel tests/config/test_wheel.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tierflow needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing Tierflow's dependencies into .venv…"
	@$(BIN)/pip install --quiet --requirement requirements.txt
	@$(BIN)/pip install --quiet --no-deps --editable .
	@$(BIN)/python -m compileall -q config tasks variables workspaces
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	@$(BIN)/pip install --quiet --requirement requirements-dev.txt
	@touch $@

# The extra stays apart, so that all other tests and the benchmarks run without it, as most installations do.
.venv/installed-spark: requirements-spark.txt | $(BIN)/pip
	@$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/spark --requirement requirements-spark.txt
	@touch $@
