# make build   leaves .venv/bin/pavo and .venv/bin/python
# make demo    a broken GEMM's counterexample, then the right one checked, optimised and run
# make test    the C++ and Python tests, for which it installs PyTorch
# make test-slow  those with Ray, local models or a fresh install; the sanitisers and fuzzers
# make lint    clang-format, ruff, mypy and clang-tidy
# make mutate  random edits of the samples, each judged by the prover and the simulator
# make wheel   a wheel in dist/
#
# Each installs whatever is missing. PYTHON=... chooses the interpreter.

VENV := $(CURDIR)/.venv
# The one optimised tree, for the wheel and the C++ tests.
BUILD := build/release
JOBS ?= $(shell nproc)
export PATH := $(VENV)/bin:$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export PIP_DISABLE_PIP_VERSION_CHECK := 1

PIP := "$(VENV)/bin/python" -m pip
CPP_FILES = $(shell find src tests tools -name '*.h' -o -name '*.hip' -o -name '*.cpp')

.PHONY: build demo test test-slow sanitize mutate lint wheel tools test-tools clean

build: wheel
	$(PIP) install -q --force-reinstall --no-deps dist/pavo_gpu-*.whl

tools:
	tools/install-packages g++ cmake ninja-build libfmt-dev nlohmann-json3-dev libcli11-dev \
	  libtomlplusplus-dev libsqlite3-dev libzstd-dev libgtest-dev libgmock-dev
	tools/make-venv "$(VENV)" $(PYTHON)

test-tools: tools
	tools/install-packages clang-19 lld-19 llvm-19 coinor-libcbc3 libmetis5
	cmp -s tools/requirements-test.txt "$(VENV)/requirements-test.txt" || \
	  { $(PIP) install -q -r tools/requirements-test.txt && cp tools/requirements-test.txt "$(VENV)"; }
	tools/install-frameworks "$(VENV)"

wheel: tools
	rm -f dist/pavo_gpu-*.whl
	$(PIP) wheel -v --no-build-isolation --no-deps -w dist -C build-dir=$(BUILD) \
	  -C cmake.define.PAVO_TESTS=ON \
	  -C cmake.define.CMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)" .

demo: build
	"$(VENV)/bin/python" examples/demo.py

test: build test-tools
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)
	"$(VENV)/bin/python" -m pytest -m "not slow" -n $(JOBS) --dist worksteal

test-slow: build test-tools sanitize
	tools/install-llama "$(VENV)"
	"$(VENV)/bin/python" -m pytest -m slow

sanitize: tools
	tools/install-packages clang-19 lld-19 libclang-rt-19-dev coinor-libcbc3 libmetis5
	cmake -S . -B build/sanitized -G Ninja -DPAVO_TESTS=ON -DPAVO_SANITIZE=ON \
	  -DCMAKE_CXX_COMPILER=clang++-19 -DPython_EXECUTABLE="$(VENV)/bin/python" \
	  -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)"
	cmake --build build/sanitized --target checked
	ctest --test-dir build/sanitized --output-on-failure -j $(JOBS)

# The shards share a ledger, from which the last run prints the table.
mutate: build
	cmake --build $(BUILD) --target pavo-mutate
	seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I{} $(BUILD)/pavo-mutate --shards $(JOBS) --shard {} \
	  $(MUTATE) examples/kernels/*.py >/dev/null || true
	$(BUILD)/pavo-mutate $(MUTATE) examples/kernels/*.py

lint: build test-tools
	tools/install-packages clang-format-19 clang-tidy-19
	clang-format-19 --dry-run --Werror $(CPP_FILES)
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/mypy"
	run-clang-tidy-19 -quiet -j $(JOBS) -p $(BUILD) -extra-arg=-Wno-unknown-warning-option \
	  '^$(CURDIR)/(src|tests|tools)/'

clean:
	rm -rf build dist
