PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test-quick test lint bench gpu-check

demo: $(VENV)/installed
	$(BIN)/gpucart fit examples/boston.csv --target MV

test-quick: $(VENV)/installed-dev
	$(BIN)/python -m pytest -p tests.quick --numprocesses auto --maxprocesses 4

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/installed-bench
	$(BIN)/python -m bench $(ARGS)

# Installs nothing, since a GPU machine may have no network: PYTHON must have what the script needs.
gpu-check:
	PYTHON=$(PYTHON) bench/gpu-check.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
