# Set on the command line: make train-cluster NB=1000 METHOD=forest
NB ?=
METHOD ?=
DATA :=
TARGET :=
CLUSTER :=
WORKERS :=
OUT :=
# More options for the bagwood command, such as ARGS="--keep-dashboard --seed 1".
ARGS :=

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# One shell word, whatever the variable holds.
quoted = '$(subst ','\'',$(value $1))'
flag = $(if $(value $2),$1=$(call quoted,$2))
installed = $(VENV)/.installed-$1

# Clusters other than local ones, and S3, each need their extra.
cluster_kind := $(if $(value CLUSTER),$(shell grep -is '^kind:' $(call quoted,CLUSTER) | tr -c a-zA-Z ' '))
extras := $(filter ssh slurm kubernetes,$(cluster_kind)) $(if $(filter s3://%,$(value OUT) $(value DATA)),s3)
DEVELOPER_EXTRAS := dev,s3,ssh,slurm,kubernetes
DEVELOPER := $(VENV)/.installed-$(DEVELOPER_EXTRAS)
# A second environment, with the oldest version of each library that pyproject.toml accepts.
FLOORS := $(VENV)/floors
PYTEST := pytest -q -n 2 --dist loadfile

# Some tests run make, as a user would.
unexport MAKEFLAGS

.PHONY: train-cluster install install-all check docs reproduce bench
.PHONY: test test-floors test-slow test-system

train-cluster: $(foreach extra,base $(extras),$(call installed,$(extra)))
	@exec $(BIN)/bagwood train $(call flag,--trees,NB) $(call flag,--method,METHOD) \
		$(call flag,--target,TARGET) $(call flag,--cluster,CLUSTER) \
		$(call flag,--workers,WORKERS) $(call flag,--out,OUT) $(ARGS) \
		$(if $(value DATA),-- $(call quoted,DATA),--fallback=digits usps)

install: $(call installed,base)

install-all: $(DEVELOPER) $(call installed,docs) $(FLOORS)/.installed

test: $(DEVELOPER)
	$(BIN)/$(PYTEST)

# uv installs no bytecode, so Python must be allowed to keep what it compiles.
test-floors: $(FLOORS)/.installed
	PYTHONDONTWRITEBYTECODE= $(FLOORS)/bin/$(PYTEST)

test-slow: $(DEVELOPER)
	$(BIN)/$(PYTEST) --durations 10 -m "slow and not system"

test-system: $(DEVELOPER)
	$(BIN)/pytest -q --durations 10 -m system tests/system

check: $(DEVELOPER)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(call installed,docs)
	$(BIN)/sphinx-build -q -E -W --keep-going docs build/docs
	@echo "The manual is at build/docs/index.html"

reproduce: $(call installed,base)
	@exec $(BIN)/bagwood reproduce $(ARGS)

bench: $(call installed,bench)
	$(BIN)/python -m tests.benchmarks $(ARGS)

$(call installed,base): pyproject.toml
	@echo "Installing Bagwood in $(VENV)" >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install -q -e . >&2
	@touch $@

$(call installed,%): $(call installed,base)
	@echo "Installing the extras: $*" >&2
	@$(BIN)/pip install -q -e '.[$*]' >&2
	@touch $@

$(FLOORS)/.installed: $(DEVELOPER)
	@echo "Installing the oldest accepted versions in $(FLOORS)" >&2
	@$(BIN)/uv venv -q --clear --python $(BIN)/python $(FLOORS)
	@sed -nE '/^requires/!s/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml \
		>$(FLOORS)/floors.txt
	@$(BIN)/uv pip install -q --python $(FLOORS) -c $(FLOORS)/floors.txt -e '.[$(DEVELOPER_EXTRAS)]'
	@touch $@
