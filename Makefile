PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-verdicts test-container test-bench test-slow test-browser test-install \
	test-stress test-train test-languages bench lint format clean

demo: .venv/.ready
	@$(BIN)/python demo/run.py

test: .venv/.ready
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadscope

# Every cheat, awkward patch and repair, from end to end.
test-verdicts: .venv/.ready
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m verdicts

# JavaScript, Go and Rust. Needs node, npm, go and cargo on PATH, and the npm registry.
test-languages: .venv/.ready
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m languages

# Needs podman, and no registry: the images are made of this machine's own programs.
test-container: .venv/.ready
	$(BIN)/pytest -q -m container tests/workspace

# Whole benchmarks, Parquet, and a Ray cluster on loopback. Installs those extras.
test-bench: .venv/.ready
	$(BIN)/pip install -qq -c constraints.txt -e '.[dev,datasets,ray]'
	$(BIN)/pytest -q -n 2 --dist loadscope -m bench tests/bench

# Needs PyPI, and uses whichever other Pythons from 3.6 up are installed.
test-slow: .venv/.ready
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m slow

# Needs `chromium` on PATH.
test-browser: .venv/.ready
	$(BIN)/pytest -q -m browser tests/pages

# The wheel and a git URL, with pip and with uv, outside the checkout. Needs PyPI.
test-install: .venv/.ready
	$(BIN)/pytest -q -m install tests/install

# Kills, full disks and crowds. STRESS_ROUNDS=N tries more moments.
test-stress: .venv/.ready
	$(BIN)/pytest -q -n 2 -m stress tests/stress

# Real SFT and GRPO steps on a tiny model that the tests make. Installs that extra.
test-train: .venv/.ready
	$(BIN)/pip install -qq -c constraints.txt -e '.[dev,train]'
	$(BIN)/pytest -q -n 2 --dist loadscope -m train tests/train

# Needs PyPI, and an idle machine. ARGS=--help lists what can be given.
bench: .venv/.ready
	$(BIN)/python benchmarks/speed $(ARGS)

lint: .venv/.ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.ready
	$(BIN)/ruff check --fix --exit-zero -q
	$(BIN)/ruff format

clean:
	rm -rf .venv .tools .demo .bench .*_cache

.venv/.ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "failfirst needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -qq -c constraints.txt -e '.[dev]'
	@touch $@
