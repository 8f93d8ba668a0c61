PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint

setup: $(READY)

# torch goes first and alone, so that its pinned release is the one that the other packages find.
$(READY): setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt torch
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/styldiff apply starry examples/photos --output outputs/demo --overwrite
	@echo
	@echo "The pictures are in outputs/demo. To learn a style of your own:"
	@echo "  $(BIN)/styldiff train --style painting.jpg --output_dir outputs/my-style"

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
