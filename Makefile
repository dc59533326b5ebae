PYTHON ?= python3
VENV ?= .venv
CONFIG ?= inputs/examples/fabric/signoff.toml
ARCHIVE ?= archive

BIN := $(VENV)/bin
SITE := .tools/site
LOWEST := .tools/lowest
LOWEST_TESTS := tests/report/record/test_format1.py tests/report/record/test_format2.py \
	tests/report/record/test_format3.py tests/report/cli/test_command.py tests/inputs/test_csv.py
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
REPORT = $(BIN)/signoff report "$(CONFIG)" $(if $(OUT),--out "$(OUT)")

.PHONY: report archive install test test-lowest bench bench-features guarantees labelling gallery schemas site

report: install
	@$(REPORT)

# A failed or inconclusive report is a record too; only bad input stops the filing.
archive: install
	@$(REPORT); case $$? in 0|1|3) ;; *) exit 2;; esac
	@$(BIN)/signoff archive "$(or $(OUT),$(CONFIG))" --to "$(ARCHIVE)"

install: $(VENV)/.installed $(VENV)/.pango

test: $(VENV)/.developing $(VENV)/.pango
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadgroup --doctest-modules tests --pyargs signoff

# The oldest release of each dependency that pyproject.toml allows, on the tests that go through all of them.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest --numprocesses auto --dist loadgroup -k "not published_schemas" $(LOWEST_TESTS)

bench: install
	$(BIN)/python benchmarks/speed.py $(ARGS)

bench-features: install
	$(BIN)/python benchmarks/features.py $(ARGS)

guarantees: install
	$(BIN)/python benchmarks/guarantees.py --mapie-python "$$($(BIN)/python benchmarks/peers.py mapie)"
	$(BIN)/python benchmarks/comparisons.py

# GLIDE needs Python 3.12 or newer: make labelling PYTHON=python3.12
labelling: install
	$(BIN)/python benchmarks/labelling.py "$$($(PYTHON) benchmarks/peers.py labelling)"

gallery: install
	$(BIN)/python benchmarks/gallery.py

schemas: install
	for name in config result policy; do $(BIN)/signoff schema $$name > docs/schemas/$$name.json; done

site: $(SITE)/.installed
	$(SITE)/bin/python docs/site/build.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "signoff needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[xlsx]'
	@$(BIN)/python -m compileall -q inputs metrics report src/signoff/*.py
	@touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

$(VENV)/.pango: | $(VENV)/.installed
	@$(BIN)/python -c 'import weasyprint' >/dev/null 2>&1 || sh .ci/install-pango
	@touch $@

$(LOWEST)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(LOWEST)/floors.txt
	grep -E '^(pytest|jsonschema|cryptography)' constraints.txt >> $(LOWEST)/floors.txt
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $(LOWEST)/floors.txt --editable .
	@touch $@

$(SITE)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(SITE)
	$(SITE)/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[site]'
	@touch $@
