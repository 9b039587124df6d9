PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv is minutes faster, but does not read pip's settings, such as a private index.
INSTALLER ?= pip
INSTALL := $(BIN)/python -m $(if $(filter uv,$(INSTALLER)),uv) pip install --quiet

# Tests start hundreds of processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint gate docs bench bench-gate test-firefox test-models test-lowest

$(BIN)/giteval: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(INSTALLER)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.tools: $(BIN)/giteval
	$(INSTALL) --editable '.[test,lint]'
	@touch $@

# The real Node clients, for the tests of `capture: proxy`. Without npm, those tests skip.
.venv-node/node_modules:
	if command -v npm >/dev/null; then npm install --silent --no-save --no-audit --no-fund --prefix .venv-node openai@6 @anthropic-ai/sdk; fi

# Apart, since PyTorch is large and only `test-models` needs it.
.venv-models/bin/transformers: pyproject.toml
	$(PYTHON) -m venv .venv-models
	.venv-models/bin/python -m pip install --quiet torch==2.13.0 'transformers[serving]' requests --editable '.[test,local,names]'
	@touch $@

demo: $(BIN)/giteval
	$(BIN)/giteval demo

test: $(VENV)/.tools .venv-node/node_modules
	$(BIN)/pytest -q -n auto --dist worksteal

test-firefox: $(VENV)/.tools
	$(BIN)/pytest -q -m firefox tests/reports

# The tests, on the oldest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet uv
	.venv-lowest/bin/python -m uv pip compile --quiet --resolution lowest-direct pyproject.toml --output-file .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m uv pip install --quiet --constraint .venv-lowest/lowest.txt --editable '.[test]'
	.venv-lowest/bin/pytest -q -n auto --dist worksteal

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

bench: $(VENV)/.tools
	$(BIN)/python -m benchmarks $(ROWS)

bench-gate: $(BIN)/giteval
	$(BIN)/python -m benchmarks.gate_power
	$(BIN)/python -m benchmarks.until_sure
	$(BIN)/python -m benchmarks.replay_power
	$(BIN)/python -m benchmarks.corrected_rates
	$(BIN)/python -m benchmarks.figures
	$(BIN)/python -m benchmarks.choosing

test-models: .venv-models/bin/transformers
	GITEVAL_TRANSFORMERS=$(abspath .venv-models/bin/transformers) .venv-models/bin/pytest -q -s -m models
