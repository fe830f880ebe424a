PYTHON ?= python3.11
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test test-wheel lint docs gpu-check pin install

run: $(INSTALLED)
	$(BIN)/python -m harness

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

test-wheel: $(INSTALLED)
	$(BIN)/python -m pytest -m wheel tests/test_install.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/python -m tools.settings_page

gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check

# Writes the fixtures of a release, which the tests then hold every later version to.
RELEASE ?= HEAD
pin: $(INSTALLED)
	$(BIN)/python -m tests.releases.pin $(RELEASE)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
