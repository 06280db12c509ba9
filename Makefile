PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: install demo model lint docs test test-wheel test-openfoam

install: .venv/installed

# uv finds or fetches the interpreter that .python-version names, whatever $(PYTHON) is. It is
# bootstrapped outside the checkout, where pyenv would insist on that version too.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet uv

.venv/installed: pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/shapeopt evolve --generations 150

# Rebuilds the rotor model that ships in the package.
model: install
	$(BIN)/shapeopt generate-dataset --family mixed --count 30000 -o dist/mixed.h5 --force
	$(BIN)/shapeopt train-encoder --data dist/mixed.h5 --model strokes --symmetry 2 --latent 24 \
		--noise 0.05 --epochs 60 --test-images 128 --device cpu -o dist/two-fold.safetensors --force
	$(BIN)/python benchmarks/shipped_model.py extend --encoder dist/two-fold.safetensors \
		--directory shapeopt/problems/rotor

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python tools/generate_reference.py
	$(BIN)/zensical build --clean --strict

test: lint docs
	$(BIN)/pytest --numprocesses 2

# Installs the wheel outside the checkout, without extras, and runs a short main job from it.
test-wheel: | $(UV)
	set -e; directory=$$(mktemp -d); trap 'rm -rf "$$directory"' EXIT; \
	$(UV) build --quiet --wheel --out-dir "$$directory"; \
	$(UV) venv --quiet "$$directory/venv"; \
	$(UV) pip install --quiet --compile-bytecode --python "$$directory/venv" "$$directory"/*.whl; \
	cd "$$directory"; \
	venv/bin/shapeopt evolve --generations 2 --population 4 --fidelity draft -o shipped; \
	venv/bin/shapeopt generate-dataset --count 280 --size 256; \
	venv/bin/shapeopt train-encoder --T 3 --epochs 40; \
	venv/bin/shapeopt evolve --generations 2 --population 4 --fidelity draft; \
	venv/bin/shapeopt convert run/best.dxf rotor.stl --height 1m; \
	test -s run/report.html

.foam/bin/pimpleFoam:
	@command -v micromamba >/dev/null || { echo "This needs micromamba: see mamba.readthedocs.io"; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.foam" --channel conda-forge openfoam=2412 gmsh

test-openfoam: install .foam/bin/pimpleFoam
	SHAPEOPT_OPENFOAM="$(CURDIR)/.foam" $(BIN)/pytest -m openfoam
