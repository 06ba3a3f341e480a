PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: paper test goldens cuda

paper: $(READY)
	$(BIN)/pdedsl solve problems/paper.py

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

goldens: $(READY)
	PDEDSL_RENEW=1 $(BIN)/pytest -q tests/test_goldens.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
