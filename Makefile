PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: chat install test test-long test-claude-code test-clients test-crash test-fuzz test-ollama test-open-webui test-real test-sillytavern test-system test-upgrade test-web test-wheel lint lint-web vendor generate examples lock

chat: install
	@$(BIN)/clanka chat

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -q -n 4 --dist worksteal

test-long: .venv/installed-dev
	$(BIN)/pytest -q -n 4 --dist worksteal -m "long and not quick"

test-clients: .venv/installed-dev $(addprefix .cache/clients/,$(addsuffix /installed,hermes mcp openai))
	$(BIN)/pytest -q -n 3 --dist worksteal -m clients

test-crash: .venv/installed-dev
	$(BIN)/pytest -q -s -m long tests/end_to_end/test_crowd.py --seconds 120
	$(BIN)/pytest -q -n 2 -m long tests/end_to_end/test_crashes.py --rounds 100 --homes 10

test-fuzz: .venv/installed-dev
	$(BIN)/pytest -q -n 2 -m fuzz tests/api/test_fuzz.py

test-real: .venv/installed-dev
	$(BIN)/pytest -q -m real

test-sillytavern: .venv/installed-dev
	npm install --silent --no-audit --no-fund --no-update-notifier --prefix .cache/sillytavern sillytavern@1.19.0 playwright-core@1
	$(BIN)/pytest -q -m sillytavern

test-open-webui: .venv/installed-dev .cache/open-webui/installed
	$(BIN)/pytest -q -m open_webui

test-claude-code: .venv/installed-dev
	npm install --silent --no-audit --no-fund --no-update-notifier --prefix .cache/claude-code @anthropic-ai/claude-code@2.1.358
	$(BIN)/pytest -q -m claude_code

test-ollama: .venv/installed-dev .cache/ollama/bin/ollama
	$(BIN)/pytest -q -m ollama

test-upgrade: .venv/installed-dev .cache/0.1.0/.venv/installed
	$(BIN)/pytest -q -s -m upgrade

test-web: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m web

test-wheel: .venv/installed-dev
	$(BIN)/pytest -q -m wheel

test-system: .venv/installed-dev
	$(BIN)/pytest -q -m system

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# These two need node and npm.
lint-web: node_modules/.package-lock.json
	npx openapi-typescript openapi/openapi.json --properties-required-by-default -o .cache/web/api.d.ts
	npx tsc -p jsconfig.json
	npx prettier --check --log-level warn clankad/web '!clankad/web/vendor'
	node scripts/vendor.js .cache/web/vendor
	diff -r .cache/web/vendor clankad/web/vendor

vendor: node_modules/.package-lock.json
	node scripts/vendor.js clankad/web/vendor

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund --no-update-notifier

# Rewrites openapi/, the client's shapes and the references in docs/ from the code.
generate: .venv/installed-dev
	$(BIN)/python scripts/generate.py

# Records the spec's examples from a real daemon.
examples: .venv/installed-dev
	$(BIN)/python -m scripts.examples
	$(BIN)/python scripts/generate.py

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.lock
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev -c requirements.lock pyproject.toml -o requirements-dev.lock

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Clanka needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	@echo "Installing Clanka into .venv (about a minute)..." >&2
	@$(PYTHON) -m venv .venv
	@$(PIP) install --no-deps -r requirements.lock -e .
	@$(BIN)/python -m compileall -q clankad clanka_client clanka_common
	@touch $@

# Each real client has an environment of its own.
.cache/clients/%/installed: tests/other_clients/%.txt
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/python -m pip --quiet --disable-pip-version-check install -r $<
	@touch $@

.cache/open-webui/installed: tests/other_clients/open-webui-without.txt
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/python -m pip --quiet --disable-pip-version-check install uv
	@$(@D)/bin/uv pip install --quiet --python $(@D) --excludes $< open-webui==0.12.4
	@touch $@

.cache/0.1.0/.venv/installed:
	@mkdir -p .cache/0.1.0
	@git archive a7625b7 | tar -x -C .cache/0.1.0
	@$(MAKE) -C .cache/0.1.0 install

# Needs micromamba.
.cache/ollama/bin/ollama:
	micromamba create --quiet --yes --prefix $(CURDIR)/.cache/ollama --channel conda-forge 'ollama=0.24.0=cpu*'

.venv/installed-dev: .venv/installed requirements-dev.lock
	@$(PIP) install --no-deps -r requirements-dev.lock
	@touch $@
