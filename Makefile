# Needs Python 3.11+. The Kafka targets also need Java 17+ and Maven.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo demo-kafka kafka test lint generate bench

demo: $(VENV)/.serving
	$(BIN)/moodwatch demo

demo-kafka: $(VENV)/.serving
	deploy/kafka/with-broker.sh $(BIN)/moodwatch demo

kafka:
	deploy/kafka/start.sh

test: $(VENV)/.developing
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=folder [ARGS="rates latency"]; see docs/performance.md.
bench: $(VENV)/.developing
	$(BIN)/python -m benchmarks.run $(DATA) $(ARGS)

# Rewrites the files that tests hold in step with the code.
generate: $(VENV)/.developing
	$(BIN)/python -m deploy.generate
	$(BIN)/python -m tests.cli.test_reference

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.serving: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing moodwatch into $(VENV) ..."
	$(INSTALL) .
	@touch $@

$(VENV)/.developing: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing moodwatch, PyTorch and the test tools into $(VENV) ..."
	$(INSTALL) '.[train,dev]'
	@touch $@ $(VENV)/.serving
