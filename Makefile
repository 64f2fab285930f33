PYTHON ?= python3
BIN := .venv/bin
LOWEST := $(CURDIR)/build/lowest

.PHONY: demo test test-lowest lint

demo: .venv/installed
	mkdir -p build
	$(BIN)/lineal fit examples/credit.csv --target Status --positive bad \
		-o build/credit.json --report build/credit.html

test: .venv/installed-dev
	$(BIN)/python -m pytest

# The oldest release of each dependency that pyproject.toml allows, in an environment of its own.
test-lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet "uv>=0.8"
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[dev]"
	NUMBA_CACHE_DIR=$(LOWEST)/kernels $(LOWEST)/bin/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
