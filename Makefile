PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv is minutes faster, but does not read pip's settings, such as a private index.
INSTALLER ?= pip
INSTALL := $(BIN)/python -m $(if $(filter uv,$(INSTALLER)),uv) pip install --quiet

# Tests start hundreds of processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint gate docs bench test-models

$(BIN)/giteval: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(INSTALLER)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.tools: $(BIN)/giteval
	$(INSTALL) --editable '.[test,lint]'
	@touch $@

# Apart, since PyTorch is large and only `test-models` needs it.
.venv-models/bin/transformers:
	$(PYTHON) -m venv .venv-models
	.venv-models/bin/python -m pip install --quiet torch==2.13.0 'transformers[serving]' requests

demo: $(BIN)/giteval
	$(BIN)/giteval demo

test: $(VENV)/.tools
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In a scratch clone of HEAD, so that the run is not committed here.
gate: $(BIN)/giteval
	$(BIN)/giteval verify
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && git clone --quiet . "$$scratch" && cd "$$scratch" \
	&& git config user.name "make gate" && git config user.email gate@giteval.invalid \
	&& $(abspath $(BIN))/giteval run templates/demo/suite.yaml --gate

docs: $(VENV)/.tools
	$(BIN)/python -m docs.generate

bench: $(BIN)/giteval
	$(BIN)/python -m benchmarks.peers

test-models: $(VENV)/.tools .venv-models/bin/transformers
	GITEVAL_TRANSFORMERS=$(abspath .venv-models/bin/transformers) $(BIN)/pytest -q -s -m models tests/test_real_model.py
