PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin

.PHONY: fuzz test lint benchmarks wheel

# A short, seeded session, so that everyone's first run is the same.
fuzz: $(VENV)/.installed
	$(BIN)/opsuite fuzz --cases 180 --seed 1

test: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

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

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
