PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
NETWORK_FILES := config.json model.safetensors step.json tokenizer.json tokenizer_config.json

# The install compiles nothing, so Python must cache what it compiles. Otherwise every process that a test
# starts would compile pandas, scipy and torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint pytest setup bench docs networks

run: .venv/.core
	$(BIN)/astray measure --model ref:planner --model ref:control --conditions overlap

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

networks: setup
	OMP_NUM_THREADS=1 $(BIN)/astray train --reliability 0.9 --out runs/networks/planner
	OMP_NUM_THREADS=1 $(BIN)/astray train --reliability 0.5 --out runs/networks/control
	for name in planner control; do \
		for file in $(NETWORK_FILES); do cp runs/networks/$$name/$$file src/astray/networks/$$name/ || exit; done; \
	done

docs: setup
	$(BIN)/python docs/commands.py > docs/commands.md
	$(BIN)/python docs/results.py

setup: .venv/.dev

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing astray[$*] into .venv; the first time takes a few minutes." >&2
	@$(BIN)/python -m ensurepip >/dev/null
	@$(PIP_INSTALL) --editable ".[$*]" >&2
	@touch $@ .venv/.core

# astray without any extra is enough for the reference networks. uv installs it several times as fast as pip.
.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing astray into .venv." >&2
ifneq ($(shell command -v uv),)
	@uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable . >&2
else
	@$(BIN)/python -m ensurepip >/dev/null
	@$(PIP_INSTALL) --editable . >&2
endif
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "astray needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv --without-pip .venv
