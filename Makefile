PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test test-quick test-1.29 test-kubelet bench lint tools lock

# Options for `kubelapse serve` go in ARGS: make run ARGS="--port 9000"
run: .venv/.run
	@$(BIN)/python -m scripts.run $(ARGS)

test: lint tools
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

# Leaves out the tests that start a server or a browser.
test-quick: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal --quick $(ARGS)

test-1.29: export KUBERNETES_VERSION = 1.29.4
test-1.29: tools
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m cluster $(ARGS)

# Takes 18 minutes. To keep what the kubelet wrote for `make test` to replay: make test-kubelet RECORD=1
test-kubelet: .venv/.dev
	RECORD=$(RECORD) $(BIN)/pytest tests/kubelet/live.py $(ARGS)

# To run only some: make bench ARGS="server views"
bench: tools
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: .venv/.dev
	$(BIN)/python -m tests.tools
	$(BIN)/python -m tests.browser

COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --system-certs --universal --python-version 3.11 --no-header --no-annotate

lock: .venv/.dev
	$(COMPILE) --all-extras > .venv/dev.txt
	$(COMPILE) --constraint .venv/dev.txt > .venv/run.txt
	{ cat .venv/run.txt; echo '-e .'; } > requirements.txt
	{ echo '-r requirements.txt'; grep -vxFf .venv/run.txt .venv/dev.txt; } > requirements-dev.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kubelapse needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/.run: requirements.txt pyproject.toml | $(BIN)/pip
	$(PIP) -r requirements.txt
	@touch $@

# uv takes a fraction of pip's time, but does not know an index that only pip is set up for.
.venv/.dev: requirements-dev.txt requirements.txt pyproject.toml | $(BIN)/pip
	$(PIP) "$$(grep '^uv==' requirements-dev.txt)"
	$(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python $(BIN)/python -r requirements-dev.txt \
		|| $(PIP) -r requirements-dev.txt
	@touch $@ .venv/.run
