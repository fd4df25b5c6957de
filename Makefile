PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo quick test lint bench servers servers-stop

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "FCD needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install
	@PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh "$(CURDIR)/build/demo"

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The tests start hundreds of processes, which may be told to write no bytecode themselves.
COMPILE := $(BIN)/python -m compileall -q app console dictionary fcd icsapi runtime services
PYTEST := $(BIN)/pytest --dist loadgroup --no-loadscope-reorder

quick: install
	@$(COMPILE)
	$(PYTEST) --numprocesses 2 --quick -rfE

# There is one worker more than two cores need, since many of these tests wait for servers.
test: lint
	@$(COMPILE)
	$(PYTEST) --numprocesses 3

servers: install
	@$(BIN)/python -m deploy.servers start

servers-stop: install
	@$(BIN)/python -m deploy.servers stop

bench: install
	$(BIN)/python bench/check.py
	$(BIN)/python bench/check_peers.py
	$(BIN)/python bench/check_variations.py
	$(BIN)/python bench/check_xml.py
	$(BIN)/python bench/cleaning.py
	$(BIN)/python bench/match.py
	$(BIN)/python bench/exchange.py
	$(BIN)/python bench/delivery.py
	$(BIN)/python bench/history.py
	$(BIN)/python bench/console.py
	$(BIN)/python bench/lineage.py
	PYTHONPATH=. $(BIN)/python bench/flows.py
	PYTHONPATH=. $(BIN)/python bench/mesh.py
	PYTHONPATH=. $(BIN)/python bench/shortcuts.py
	$(BIN)/python bench/release.py 108b8f1
	PYTHONPATH=. $(BIN)/python bench/spark.py
	PYTHONPATH=. $(BIN)/python bench/steady.py embedded
	PYTHONPATH=. $(BIN)/python bench/steady.py mesh
