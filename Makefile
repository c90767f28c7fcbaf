PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: run test lint pytest setup bench docs

run: setup
	$(BIN)/astray run

test: setup
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest:
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

bench: .venv/.bench
	@$(BIN)/python benchmarks/score.py
	@$(BIN)/python benchmarks/generate.py
	@$(BIN)/python benchmarks/cluster.py
	@$(BIN)/python benchmarks/remote.py

docs: setup
	$(BIN)/python docs/commands.py > docs/commands.md

setup: .venv/.dev

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing astray[$*] into .venv; the first time takes a few minutes." >&2
	@$(INSTALL) --editable ".[$*]" >&2
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "astray needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
