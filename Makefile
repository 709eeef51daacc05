PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-gpu lint docs

demo: .venv/installed
	$(BIN)/python train.py

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-gpu: .venv/installed
	$(BIN)/pytest tests/test_devices.py --accelerator auto

docs: .venv/installed
	$(BIN)/mkdocs build --strict

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy mslight hydra_plugins train.py
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
