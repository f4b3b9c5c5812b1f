PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow soak bench lint stubs

demo: $(VENV)/has-base
	$(BIN)/python examples/demo.py

test: $(VENV)/has-test
	$(BIN)/pytest -n 3 --dist worksteal -m "not slow" -rfEs

test-slow: $(VENV)/has-test
	$(BIN)/pytest -n 3 --dist worksteal -m slow

soak: $(VENV)/has-test
	$(BIN)/python tests/soak.py

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/large.py
	$(BIN)/python benchmarks/launch.py
	$(BIN)/python benchmarks/pool.py
	$(BIN)/python benchmarks/cluster.py
	$(BIN)/python benchmarks/remote.py
	$(BIN)/python benchmarks/delay.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/resident.py
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/containers.py

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	for platform in linux darwin win32; do $(BIN)/mypy --platform $$platform || exit 1; done

# Stubs from this release load on protobuf 3.20 and on the newest. It has no wheel past Python 3.11.
STUBS_PYTHON ?= python3.11
build/protoc/ready:
	$(STUBS_PYTHON) -m venv build/protoc
	build/protoc/bin/pip install --quiet grpcio-tools==1.49.1 'setuptools<80'
	touch $@

stubs: build/protoc/ready
	build/protoc/bin/python -W ignore -m grpc_tools.protoc -I proto \
		--python_out=proto --pyi_out=proto --grpc_python_out=proto proto/opfarm_proto/v1/*.proto

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
