PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# More than a small machine has cores, as many tests wait for a process.
JOBS ?= 4
INSTALLER ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Without bytecode, each process that a check starts would compile herdbook again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install model prettier axe firefox stryker mutation test lint mypy pytest e2e conformance model-run demo docs screenshot bench soak quick long folding portable platforms wine

install: $(VENV)/.installed

# For the tests of search by meaning, which skip without it, and for the benchmarks.
model: $(VENV)/.installed
	rm -f $(VENV)/home/.herdbook/config.json
	-HOME=$(abspath $(VENV))/home HERDBOOK_VAULT= timeout 120 $(BIN)/herdbook semantic on

# For the tests of formatters, which skip without it.
prettier: $(VENV)/.installed
	-test -d $(VENV)/prettier/node_modules/prettier || timeout 60 npm install --prefix $(VENV)/prettier \
		--silent --no-save --no-package-lock --no-audit --no-fund prettier@3

# For the dashboard's check of accessibility, which skips without it.
axe: $(VENV)/.installed
	-test -d $(VENV)/axe/node_modules/axe-core || timeout 60 npm install --prefix $(VENV)/axe \
		--silent --no-save --no-package-lock --no-audit --no-fund axe-core@4

# The dashboard's tests in the system's Firefox. Playwright 1.66 sends a command that 157 lacks.
firefox: axe
	test -d $(VENV)/firefox || $(INSTALLER) --target $(VENV)/firefox 'playwright==1.62.*'
	DASHBOARD_BROWSER=firefox PYTHONPATH=$(abspath $(VENV))/firefox $(BIN)/pytest -n 2 tests/dashboard

# Two at a time, so that one has the cores while the other waits. The longest go first.
test: lint
	$(MAKE) --jobs 2 --output-sync=target --no-print-directory pytest conformance mypy

# For everyday work: the tests that mostly stay in one process, from every layer.
QUICK := model local sessions hooks/test_gate.py hooks/test_logging.py \
	api/test_writing.py api/test_history.py api/test_search.py api/test_parses.py \
	store/test_hand_edits.py store/test_project_vault.py sync/test_clones.py \
	receipts/test_checking.py interop/test_moving.py cli/test_app.py cli/test_memories.py \
	server/test_implicit_base.py product/test_layers.py product/test_fields.py
quick: lint mypy
	$(BIN)/pytest -q -n auto --dist worksteal $(addprefix tests/,$(QUICK))

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

mypy: $(VENV)/.installed
	$(BIN)/mypy

# The types as macOS and Windows have them. Each has its own cache, or they would undo each other's.
platforms: $(VENV)/.installed
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin src
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 src

# The tests that pass on every system. Without make, run `pytest @tests/portable.txt`.
PORTABLE := @tests/portable.txt
portable: $(VENV)/.installed
	$(BIN)/pytest $(PORTABLE)

# The same on a Windows Python. The script says what it needs.
wine: $(VENV)/.installed
	$(INSTALLER) uv
	UV=$(BIN)/uv tests/wine/install.sh $(VENV)/wine
	$(VENV)/wine/python -m pytest $(PORTABLE) </dev/null

# These sweep faults, run real remotes and rare git set-ups, or test the other tests' judges.
LONG := $(addprefix tests/,store/faults/ sync/remotes/ sync/test_purge_kills.py \
	git/test_setups.py git/test_staying_filtered.py \
	store/test_absence.py store/test_bad_things.py store/test_beside_git.py \
	dashboard/test_long_bodies.py server/test_long_lists.py \
	coordination/test_full_size.py soak/test_oracle.py merging/test_judge.py \
	conformance_suite/test_coverage.py conformance_suite/test_bad_servers.py \
	conformance_suite/test_model_run.py \
	cli/test_semantic.py::test_a_hub_that_is_down_is_named)
PYTEST := $(BIN)/pytest -n $(JOBS) --dist worksteal
pytest: model prettier axe
	$(PYTEST) $(foreach test,$(LONG),--deselect '$(test)')

CONFORMANCE := PATH="$(abspath $(BIN)):$$PATH" herdbook-conformance --jobs $(JOBS)
IMPLEMENTATIONS := conformance/implementations
conformance: $(VENV)/.installed
	$(CONFORMANCE) $(IMPLEMENTATIONS)/herdbook.toml --level core --level concurrent

# On a file system that ignores case, as those of macOS and Windows do. It is served by one slow
# process, and binds no other user's rights, so the tests of permissions and faults stay out.
FOLDING := $(addprefix tests/,store/test_hand_edits.py store/test_project_vault.py \
	store/test_saved_files.py store/test_plain_git.py store/test_found_by_soak.py sync/test_clones.py)
folding: $(VENV)/.installed
	$(BIN)/python tests/folding/mounting.py $(BIN)/pytest $(FOLDING)
	$(BIN)/python tests/folding/mounting.py env $(CONFORMANCE) $(IMPLEMENTATIONS)/herdbook.toml --level core

# The long form of the model-based run, in memory where the system has a folder for that.
OPERATIONS ?= 200000
SEED ?= 0
model-run: JOBS = 2
model-run: $(VENV)/.installed
	$(if $(wildcard /dev/shm),TMPDIR=/dev/shm) $(CONFORMANCE) $(IMPLEMENTATIONS)/herdbook.toml \
		--operations $(OPERATIONS) --seed $(SEED)

# What `make test` has no time for. Run it before a release, and after a change to the store or sync.
long: platforms
	$(PYTEST) $(foreach test,$(LONG),'$(test)')
	$(CONFORMANCE) $(IMPLEMENTATIONS)/herdbook.toml --level all
	$(CONFORMANCE) $(IMPLEMENTATIONS)/js.toml --level core --level concurrent --level sync \
		--level crash --level coordination --peer $(IMPLEMENTATIONS)/herdbook.toml

# One release, which runs on Node 20: another may make other mutants.
stryker: $(VENV)/.installed
	test -d $(VENV)/stryker/node_modules/@stryker-mutator/instrumenter || npm install --prefix $(VENV)/stryker \
		--silent --no-save --no-package-lock --no-audit --no-fund @stryker-mutator/instrumenter@9.6.1

# How many mutants the conformance suite catches. MUTATION holds the options; try --help.
mutation: stryker
	$(BIN)/python -m conformance.mutation $(MUTATION)

docs: $(VENV)/.installed
	$(BIN)/python docs/make_api.py > docs/api.md

screenshot: $(VENV)/.installed
	$(BIN)/python docs/make_screenshot.py docs/images/dashboard.png

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

# PEER_PYTHON=python3.12 adds basic-memory. A miss or a crash fails the run, but only at its end.
# A script with arguments goes in quotes: BENCHMARKS="'scale search write' clones".
BENCHMARKS ?= scale clones crowd tenfold speed search_floor write_floor writers coordination \
	growth purging recall similar meaning receipts delivery staleness hooks dashboard \
	importing analytics "merging --jobs 2"
bench: model
	@$(BIN)/python benchmarks/run.py $(BENCHMARKS) $(if $(PEER_PYTHON),"versus --python $(PEER_PYTHON)")

# SOAK_SEED picks other histories. TMPDIR=/dev/shm spares the disk.
SOAK_OPERATIONS ?= 20000
soak: $(VENV)/.installed
	SOAK_OPERATIONS=$(SOAK_OPERATIONS) $(BIN)/pytest -qs --tb=short tests/soak/test_model.py::test_soak

# These pick other releases of the clients.
CLAUDE_VERSION ?= latest
CODEX_VERSION ?= latest
GEMINI_VERSION ?= latest
e2e: $(VENV)/.installed
	npm install --prefix $(VENV)/e2e --no-save --no-package-lock --no-audit --no-fund \
		@anthropic-ai/claude-code@$(CLAUDE_VERSION) @openai/codex@$(CODEX_VERSION) \
		@google/gemini-cli@$(GEMINI_VERSION)
	E2E_BIN=$(abspath $(VENV))/e2e/node_modules/.bin $(BIN)/pytest -v tests/e2e

$(VENV)/.installed: pyproject.toml conformance/pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALLER) --editable '.[dev]' --editable conformance
	$(BIN)/python -m compileall -q src conformance/src
	touch $@
