PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NODE_MODULES := clients/typescript/node_modules/.package-lock.json
INSTALL := $(BIN)/python -m pip install --constraint requirements.lock

# On Linux the usual torch brings 3 GB of CUDA libraries, so PyTorch's CPU build is installed
# first, unless pip is configured with package sources of its own. For a GPU: make TORCH_INDEX=
OWN_SOURCES = $(shell $(BIN)/python -m pip config list | grep -E 'index-url|find-links|no-index')
ifeq ($(shell uname -s),Linux)
TORCH_INDEX ?= $(if $(OWN_SOURCES),,https://download.pytorch.org/whl/cpu)
endif

.PHONY: help run test test-frameworks lint format lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-15s %s\n", $$1, $$2}' Makefile

run: $(VENV)/.runtime ## Start the service
	$(BIN)/memory-service serve

test: $(VENV)/.dev ## Run the tests; ARGS goes to pytest
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-frameworks: $(VENV)/.frameworks $(NODE_MODULES) ## Check the TypeScript client and the adapters
	cd clients/typescript && npm run lint
	$(BIN)/pytest tests/frameworks $(ARGS)

lint: $(VENV)/.dev ## Check style, types and the layering of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev ## Reformat the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lock: | $(BIN)/python ## Write requirements.lock from the environment, after adding what it lacks
	$(BIN)/python -m pip install --editable '.[dev,frameworks]'
	{ echo '# Constraints for pip. Written by `make lock`; see docs/deploy.md.'; \
	  $(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip \
	  | sed 's/+.*//'; } > requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
	  { echo 'Python 3.11 to 3.14 is needed. Name one: make PYTHON=python3.11'; exit 1; }
	@case "$$(uname -srm)" in Darwin*x86_64 | 'Darwin '1?.* | 'Darwin '2[0-2].*) \
	  echo 'A Mac needs Apple silicon and macOS 14 or later. Use Docker: docs/deploy.md'; exit 1;; esac
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.runtime: pyproject.toml requirements.lock | $(BIN)/python
	$(if $(TORCH_INDEX),$(INSTALL) --no-deps --index-url $(TORCH_INDEX) torch)
	$(INSTALL) --editable '.[evals]'
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(INSTALL) --editable '.[dev]'
	@touch $@

$(VENV)/.frameworks: $(VENV)/.runtime
	$(INSTALL) --editable '.[dev,frameworks]'
	@touch $(VENV)/.dev $@

$(NODE_MODULES): clients/typescript/package-lock.json
	cd clients/typescript && npm ci --no-audit --no-fund
