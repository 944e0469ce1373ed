PYTHON ?= python3
VENV ?= .venv
SWEEP ?= quick
BIN := $(VENV)/bin

.PHONY: sweep test lint report ui bench same-results install

sweep: install
	@$(BIN)/denoiselab sweep $(SWEEP) $(ARGS)

# Our results from their bundle, then your own if you have any. With ARGS, only yours.
report: install
	@$(if $(ARGS),$(BIN)/denoiselab report $(ARGS),$(BIN)/python results/rebuild.py)

ui: install
	@$(BIN)/denoiselab ui $(ARGS)

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After an edit under models/, cohort/ or training/: keeps the trials' ids if the numbers are the same.
same-results: install
	@$(BIN)/python tools/same_results.py $(ARGS)

bench: install
	@$(BIN)/python benchmarks/bench.py $(ARGS)

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV). This takes a few minutes, once."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
