PYTHON ?= $(lastword $(shell maintenance/pythons))
OLDEST_PYTHON ?= $(firstword $(shell maintenance/pythons))
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin
FLOORS := $(VENV)/floors

.PHONY: fuzz test test-older lint benchmarks wheel

# A short, seeded session, so that everyone's first run is the same.
fuzz: $(VENV)/.installed
	$(BIN)/opsuite fuzz --cases 180 --seed 1

test: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

# A quick part of the tests, on the oldest Python and packages that pyproject.toml allows.
test-older: $(FLOORS)/.installed
	$(FLOORS)/bin/python -m pytest -q -n 2 -m older_jax

lint: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmarks: $(VENV)/.installed
	$(BIN)/python -m benchmarks

wheel: $(BIN)/python
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(FLOORS)/.installed: pyproject.toml
	$(OLDEST_PYTHON) -m venv $(FLOORS)
	grep -o '"[a-z][a-z_-]*>=[0-9.]*"' pyproject.toml | grep -v setuptools | sed 's/"//g; s/>=/==/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet --constraint $(FLOORS)/floors.txt --editable '.[iree]' pytest pytest-xdist
	touch $@

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
