# Each target makes its own environment. With an NVIDIA driver, that includes the GPU extra for the driver's CUDA.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Za-z ]* Version: *\([0-9]*\).*/\1/p')
GPU := $(if $(CUDA),$(if $(filter 12,$(CUDA)),gpu-cuda12,gpu))
comma := ,

.PHONY: run test lint benchmark schema
.PRECIOUS: $(VENV)/.has-%

run: $(VENV)/.has-run
	$(VENV)/bin/snakemake --cores all

test: $(VENV)/.has-test
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 8 $(TESTS)

lint: $(VENV)/.has-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(VENV)/bin/snakefmt --check Snakefile workflow
	$(VENV)/bin/snakemake --lint

benchmark: $(VENV)/.has-bench
	$(VENV)/bin/python -m benchmarks $(if $(DATA),--data "$(DATA)")

schema: $(VENV)/.has-run
	$(VENV)/bin/python -m warpmill.workflow.schema > workflow/schemas/config.schema.json

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: EXTRAS = $(subst $() ,$(comma),$(strip $(filter-out run,$*) $(GPU)))
$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable '.$(if $(EXTRAS),[$(EXTRAS)])'
	touch $@
