# Everything installs into .venv. `make demo PYTHON=python3.12` chooses the Python that makes it.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CLIENT := $(wildcard client/pyproject.toml)
INPUTS := pyproject.toml constraints.txt $(VENV)/.made

# uv is several times faster, so it is used where it is already installed.
UV := $(shell command -v uv)
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(if $(UV),"$(UV)" pip install --compile-bytecode --python $(BIN)/python,$(PIP) install) --quiet -c constraints.txt

# The matrices are small, so more threads would only fight over the cores.
export OPENBLAS_NUM_THREADS ?= 1
export OMP_NUM_THREADS ?= 1

.PHONY: help demo setup test lint pin clean

help:
	@echo "make demo    watch Trodden learn (flags go in ARGS, as in ARGS='--port 9000')"
	@echo "make test    run the tests (ARGS=tests/demo runs some)"
	@echo "make lint    check style, types and layers"
	@echo "make setup   install the project and its development tools into $(VENV)"
	@echo "make pin     bring constraints.txt in line with pyproject.toml (ARGS=--upgrade for newer versions)"
	@echo "make clean   remove $(VENV) and the caches"

demo: $(VENV)/.runtime
	@exec $(BIN)/trodden demo $(ARGS)

setup: $(VENV)/.dev

# Compiled once here, the kernels are only loaded by the many servers that the tests start.
test: setup
	$(BIN)/python -m trodden_learners.warm_up
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# --universal keeps a pin for each Python and platform where they need different versions.
pin: $(VENV)/.made
	$(if $(UV),,$(PIP) install --quiet uv)
	"$(or $(UV),$(BIN)/uv)" pip compile pyproject.toml $(CLIENT) --all-extras --universal --python-version 3.11 \
		--no-emit-package trodden --no-emit-package trodden-client --no-annotate \
		--custom-compile-command "make pin" --quiet --output-file constraints.txt $(ARGS)

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis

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
