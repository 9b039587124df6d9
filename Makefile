PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

$(BIN)/giteval: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.tools: $(BIN)/giteval
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	@touch $@

demo: $(BIN)/giteval
	$(BIN)/giteval demo

test: $(VENV)/.tools
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
