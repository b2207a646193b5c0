# Needs only Python and make. If uv is not on PATH, it is installed into .tools/.
PYTHON ?= python3
PORT ?= 3000
TESTS ?= -m "not slow and not browser and not install"
SEED ?= 1
FAULTS ?= 200
CASES ?= 10000
FUZZ_SECONDS ?= 600
SIZE ?= full
UV := $(if $(shell command -v uv),uv,.tools/bin/uv)
RUN := $(UV) run --frozen
# The tests start hundreds of Pythons, and mostly wait for them.
PARALLEL ?= --numprocesses 4 --dist loadgroup --no-loadscope-reorder
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(RUN) pytest $(PARALLEL)

.PHONY: install demo test test-all test-browser test-install test-lowest schema docs chaos paging fuzz lint bench

install: $(filter .tools/%,$(UV))
	$(UV) sync --frozen

demo: install
	$(RUN) ingest demo --port $(PORT)

test: install
	$(PYTEST) $(TESTS)

test-all: install
	$(PYTEST)

test-browser: install
	$(PYTEST) -m browser

test-install: install
	$(PYTEST) -m install

# The oldest release of each dependency that pyproject.toml allows, in an environment of its own.
test-lowest: $(filter .tools/%,$(UV))
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-lowest
	$(UV) pip install --quiet --python .venv-lowest --editable . --group dev
	$(UV) pip install --quiet --python .venv-lowest --upgrade --resolution lowest-direct --all-extras -r pyproject.toml
	env -u PYTHONDONTWRITEBYTECODE .venv-lowest/bin/pytest $(PARALLEL) $(TESTS)

schema: install
	$(RUN) pytest --quiet tests/database/test_schema.py --save-schema

docs: install
	$(RUN) python docs/generate.py

chaos: install
	$(PYTEST) tests/faults/test_chaos.py --faults $(FAULTS) --seed $(SEED) --verbose

paging: install
	$(PYTEST) tests/faults/test_generated_apis.py --cases $(CASES) --seed $(SEED) -rP

fuzz: install
	$(PYTEST) tests/faults/test_fuzz.py --fuzz-seconds $(FUZZ_SECONDS) --seed $(SEED) -rP

lint: install
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

BENCH_full := sweeps files offers codes interfaces
BENCH_short := "sweeps --only dlt hard commerce page rate memory feed --records 100000 --runs 1" \
	"files --rows 30000 --runs 1" "offers --products 40000" "interfaces --only sources" \
	"codes import --codes 100000" "codes repeat --codes 100000" "codes limited --codes 100000"

bench: install
	$(if $(BENCH_$(SIZE)),,$(error SIZE must be full or short))
	missed=0; for part in $(BENCH_$(SIZE)); do $(RUN) python -m benchmarks.$$part || missed=1; done; exit $$missed

# Some Pythons come without pip and some without venv, so either will do.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv \
		|| ($(PYTHON) -m venv --clear .tools && .tools/bin/python -m pip install --quiet uv) \
		|| (echo "Could not install uv. Install it, or Python's pip or venv module, and run make again." && false)
