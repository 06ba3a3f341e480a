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
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

goldens: $(READY)
	PDEDSL_RENEW=1 $(BIN)/pytest -q tests/test_goldens.py

cuda: $(READY)
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'There is no GPU.'"
	$(BIN)/pytest -q tests/test_devices.py
	$(BIN)/python -m benchmarks.accuracy paper catalogue --seconds 120
	$(BIN)/python -m benchmarks.accuracy paper --seconds 120 --tol 1e-3 --seeds 1

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
