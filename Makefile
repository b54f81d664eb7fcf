unexport ANSIBLE_INVENTORY ANSIBLE_CONFIG

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet

.PHONY: demo test test-all lint docs pictures lock bench record bytecode

demo: .venv/installed bytecode
	@rm -rf .sandbox
	$(BIN)/provision run onboarding.yml -l new_user
	@echo; echo "The same again, which changes nothing:"; echo
	$(BIN)/provision run onboarding.yml -l new_user --fail-on-change
	@echo; echo "To use the bare command: . .venv/bin/activate"

# Many tests wait for a daemon or a clock, so each core takes two.
PYTEST := $(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) * 2)) --maxprocesses 8 --dist worksteal -q

test: .venv/installed-dev bytecode
	$(PYTEST) -m "not thorough" $(TESTS)

test-all: .venv/installed-dev bytecode
	PROVISION_TEST_BOTH_NFS=1 $(PYTEST) $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/provision doc --markdown > docs/reference/modules.md
	for kind in playbook inventory; do $(BIN)/provision doc --schema $$kind > docs/$$kind.schema.json; done

pictures: .venv/installed
	$(BIN)/python scripts/pictures.py
	$(BIN)/python -m scripts.status_picture

# The versions for development, on every Python that we support. Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.10 --extra dev --no-annotate --no-header \
		--output-file requirements.lock pyproject.toml

# As root. SUITES picks some of benchmarks/suites/.
bench: .venv/installed-dev bytecode
	$(BIN)/python -m benchmarks $(SUITES)

# Asks the real Ansible again for the answers that the tests compare ours with.
record: .venv/installed-dev
	$(BIN)/python -m tests.support.record

# As installing a wheel would. Under PYTHONDONTWRITEBYTECODE, every start would otherwise compile the source.
bytecode: | $(BIN)/pip
	@$(BIN)/python -m compileall -q provision

.venv/installed: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(PIP) install --constraint requirements.lock --editable '.[dev]'
	@touch $@ .venv/installed

$(BIN)/pip:
	@$(PYTHON) scripts/make_venv.py .venv
