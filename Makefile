# Needs only Python and make. If uv is not on PATH, it is installed into .tools/.
PYTHON ?= python3
PORT ?= 3000
UV := $(if $(shell command -v uv),uv,.tools/bin/uv)
RUN := $(UV) run --frozen

.PHONY: install demo test lint bench

install: $(filter .tools/%,$(UV))
	$(UV) sync --frozen

demo: install
	$(RUN) ingest demo --port $(PORT)

test: install
	$(RUN) pytest --numprocesses 2 --dist worksteal

lint: install
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

bench: install
	$(RUN) python benchmarks/memory.py

# Some Pythons come without pip and some without venv, so either will do.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv \
		|| ($(PYTHON) -m venv --clear .tools && .tools/bin/python -m pip install --quiet uv) \
		|| (echo "Could not install uv. Install it, or Python's pip or venv module, and run make again." && false)
