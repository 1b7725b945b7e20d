PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# CUDA 12 runs on every driver from 525 on, and still supports Volta.
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo ,cuda12)

.PHONY: example install test lint keywords benchmark

example: install
	mkdir -p example
	$(BIN)/gpumdr simulate --out example/study --model xor --force
	$(BIN)/gpumdr scan example/study --out example/result --force

install: $(VENV)/installed

test: $(VENV)/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

keywords: install
	$(BIN)/python -m gpumdr.api.write_keywords

benchmark: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.run $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[vcf$(GPU)]"
	touch $@

$(VENV)/installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[test$(GPU)]"
	touch $@ $(VENV)/installed
