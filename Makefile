# Everything installs into .venv. `make demo PYTHON=python3.12` chooses the Python that makes it.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CLIENT := $(wildcard client/pyproject.toml)
LOCK := $(wildcard client-js/package-lock.json)
INPUTS := pyproject.toml constraints.txt $(VENV)/.made

# uv is several times faster, so it is used where it is already installed.
UV := $(shell command -v uv)
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(if $(UV),"$(UV)" pip install --compile-bytecode --python $(BIN)/python,$(PIP) install) --quiet -c constraints.txt

# Only the TypeScript client needs Node. Without it, its checks are skipped, except in CI.
NODE_MODULES := $(if $(LOCK),$(if $(REQUIRE_SERVERS)$(shell command -v npm),client-js/node_modules/.installed))
NPM := npm --prefix client-js

# The matrices are small, so more threads would only fight over the cores.
export OPENBLAS_NUM_THREADS ?= 1
export OMP_NUM_THREADS ?= 1

.PHONY: help demo setup test lint lint-python lint-js pin clean

help:
	@echo "make demo    watch Trodden learn (flags go in ARGS, as in ARGS='--port 9000')"
	@echo "make test    run the tests (ARGS=tests/demo runs some)"
	@echo "make lint    check style, types and layers"
	@echo "make setup   install the project and its development tools into $(VENV)"
	@echo "make pin     bring the pinned versions in line with pyproject.toml and package.json (ARGS=--upgrade for newer versions)"
	@echo "make clean   remove $(VENV), node_modules and the caches"

demo: $(VENV)/.runtime
	@exec $(BIN)/trodden demo $(ARGS)

setup: $(VENV)/.dev $(NODE_MODULES)

# Compiled once here, the kernels are only loaded by the many servers that the tests start.
test: setup
	$(BIN)/python -m trodden_learners.warm_up
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: lint-python lint-js

lint-js: $(NODE_MODULES)
	$(if $(NODE_MODULES),$(NPM) run --silent lint,@echo "Node is not installed, so client-js is not checked.")

lint-python: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The lock holds versions and hashes, and no address.
DROP_FUNDING := const file = process.argv[1], lock = JSON.parse(fs.readFileSync(file)); \
	for (const each of Object.values(lock.packages)) delete each.funding; \
	fs.writeFileSync(file, JSON.stringify(lock, null, 2) + "\n")

# --universal keeps a pin for each Python and platform where they need different versions.
pin: $(VENV)/.made
	$(if $(UV),,$(PIP) install --quiet uv)
	"$(or $(UV),$(BIN)/uv)" pip compile pyproject.toml $(CLIENT) --all-extras --universal --python-version 3.11 \
		--no-emit-package trodden --no-emit-package trodden-client --no-annotate \
		--custom-compile-command "make pin" --quiet --output-file constraints.txt $(ARGS)
ifdef NODE_MODULES
	$(NPM) install --package-lock-only --ignore-scripts --silent
	node -e '$(DROP_FUNDING)' $(LOCK)
endif

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis client-js/node_modules client-js/dist

$(VENV)/.made:
	@command -v "$(PYTHON)" >/dev/null || { \
		echo "$(PYTHON) was not found. Install Python 3.11 or newer, or name it: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Trodden needs Python 3.11 or newer, and $(PYTHON) is $$("$(PYTHON)" -V 2>&1). Name a newer one: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 1; }
	@"$(PYTHON)" -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "$(PYTHON) cannot make virtual environments. On Debian or Ubuntu: sudo apt-get install python3-venv" >&2; exit 1; }
	"$(PYTHON)" -m venv $(VENV)
	@touch $@

$(VENV)/.runtime: $(INPUTS)
	@echo "Installing Trodden into $(VENV). The first time takes a minute or two."
	@$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: $(INPUTS) $(CLIENT)
	@echo "Installing Trodden and its development tools into $(VENV). The first time takes a minute or two."
	@$(INSTALL) -e '.[dev]' $(if $(CLIENT),-e client)
	@touch $@ $(VENV)/.runtime

client-js/node_modules/.installed: client-js/package.json $(LOCK)
	$(NPM) ci --ignore-scripts --loglevel error
	@touch $@
