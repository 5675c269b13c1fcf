# Every target does its own set-up, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# The folder that holds mlir-c/, as Debian's libmlir-22-dev installs it.
MLIR_INCLUDE ?= /usr/lib/llvm-22/include

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
# Packages are installed uncompiled, so without this each process would compile PyTorch again.
unexport PYTHONDONTWRITEBYTECODE

PIP_MODULE := -m pip install --quiet --no-compile --disable-pip-version-check
PIP := $(BIN)/python $(PIP_MODULE)
GOOGLETEST := $(abspath $(VENV))/googletest
PYTEST_MODULE := -m pytest -q --numprocesses $(JOBS) --dist worksteal
PYTEST := $(BIN)/python $(PYTEST_MODULE)
ARM_TOOLS := 'ai-ml-sdk-model-converter==0.11.*' 'tosa-tools==2026.11.*'
EXECUTORCH := $(abspath $(VENV))/executorch/bin/python
SOURCES := CMakeLists.txt $(shell find include lib python test/Core -type f -not -name '*.pyc')
CXX_FILES := $(shell find include lib python test -name '*.h' -o -name '*.cpp')

.PHONY: demo test test-all install executorch lint check-c-api check-hosts conformance sweep-nests check-installs sanitize sanitize-fuzz benchmark clean

demo: $(VENV)/.demo
	$(BIN)/python -m tools.demo

test: install
	build/release/test/Core/core-tests --gtest_brief
	$(PYTEST) --tier quick $(PYTEST_FLAGS)

test-all: test executorch
	$(PYTEST) --tier rest $(PYTEST_FLAGS)
	$(EXECUTORCH) $(PYTEST_MODULE) e2e/tests/test_ethos.py test/python/test_docs.py -k ethos

install: $(VENV)/.installed $(VENV)/.arm-tools

$(VENV)/.build-tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['build-system']['requires'], sep='\n')" > $@.txt
	$(PIP) --requirement $@.txt cmake ninja
	touch $@

# Arm's tools pin their own numpy, so they get an environment of their own.
$(VENV)/.arm-tools: | $(VENV)/.build-tools
	$(PYTHON) -m venv $(VENV)/arm
	$(VENV)/arm/bin/python -m pip install --quiet --disable-pip-version-check $(ARM_TOOLS)
	ln -sf ../arm/bin/model-converter ../arm/bin/tosa_reference_model $(BIN)
	touch $@

executorch: $(VENV)/.executorch

# ExecuTorch needs an older tosa-tools, whose pins would replace numpy. It sees the other packages of $(VENV).
$(VENV)/.executorch: | install
	$(PYTHON) -m venv $(VENV)/executorch
	echo $(abspath $(VENV))/lib/python3*/site-packages > $$(echo $(VENV)/executorch/lib/python3*/site-packages)/main.pth
	$(EXECUTORCH) $(PIP_MODULE) executorch==1.5.1 ethos-u-vela==5.1.0
	$(EXECUTORCH) $(PIP_MODULE) --no-deps tosa-tools==2026.5.0
	touch $@

# Without isolation the build folder stays valid, so a change rebuilds only what it touches.
BUILD := $(PIP) --no-build-isolation -Cbuild-dir=build/release

$(VENV)/.demo: $(VENV)/.build-tools $(SOURCES)
	$(BUILD) -Ccmake.define.TORCH_LAYOUT_TESTS=OFF ".[demo]"
	touch $@

$(VENV)/.googletest: | $(VENV)/.build-tools
	$(PIP) py-rattler
	$(BIN)/python -m tools.googletest $(GOOGLETEST)
	touch $@

$(VENV)/.installed: $(VENV)/.build-tools $(VENV)/.googletest $(SOURCES)
	$(BUILD) -Ccmake.define.TORCH_LAYOUT_TESTS=ON -Ccmake.define.GTest_ROOT=$(GOOGLETEST) ".[test,lint]"
	touch $@ $(VENV)/.demo

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	ls -S build/release/CMakeFiles/*/Unity/*.cxx build/release/test/Core/CMakeFiles/*/Unity/*.cxx python/bindings/*.cpp | \
		xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet --config-file .clang-tidy -p build/release

check-c-api: install
	$(CXX) -std=c++20 -fsyntax-only -Iinclude -isystem $(MLIR_INCLUDE) test/MLIR/CApiCheck.cpp
	$(BIN)/clang-tidy --quiet test/MLIR/CApiCheck.cpp -- -std=c++20 -Iinclude -isystem $(MLIR_INCLUDE)

check-hosts: install
	$(BIN)/python -m tools.hosts

# The sweeps whose figures the docs give. CONFORMANCE_FLAGS takes the options that they share, such as --share 0.1.
# Every dtype on every engine. TOSA runs only static sizes, and only floats can be non-finite.
OPERATOR_MATRIX := $(foreach dtype,float32 float16 int64 uint8 bool, \
	$(foreach route,jit iree tosa jit+--dynamic iree+--dynamic, \
		$(foreach values,+ $(if $(filter float%,$(dtype)),--non-finite), \
			"$(strip $(subst +, ,operators --dtype $(dtype) --engine $(route) $(values)))")))

conformance: install
	status=0; for sweep in onnx_cases "onnx_cases --engine tosa" onnx_forms "onnx_forms --engine tosa --share 0.12 --seed 1" \
		"onnx_forms --engine iree --share 0.06 --seed 2" "operators --stray-indices --samples 12" \
		"operators --shapes empty --samples 2" "operators --shapes scalar --samples 2" $(if $(WHOLE_MATRIX),$(OPERATOR_MATRIX),operators); do \
		$(BIN)/python -m tools.conformance.$$sweep --jobs $(JOBS) $(CONFORMANCE_FLAGS) || status=1; \
	done; exit $$status

# SWEEP_FLAGS takes options such as --layers 12 --kinds attention.
sweep-nests: install
	$(BIN)/python -m tools.sweep_nests $(SWEEP_FLAGS)

check-installs: install
	$(BIN)/python -m tools.installs

# Python itself is not instrumented, so the runtime is preloaded, and the memory it keeps is no leak.
SANITIZED := PYTHONPATH=$(abspath build/sanitize/site) ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)"

# With `nice` it yields to the release build, and then fills the core that is idle while pip unpacks PyTorch.
build/sanitize/.installed: $(VENV)/.build-tools $(SOURCES)
	nice -n 19 $(PIP) --no-build-isolation --no-deps --upgrade --target build/sanitize/site \
		-Cbuild-dir=build/sanitize/objects -Ccmake.build-type=None -Ccmake.define.TORCH_LAYOUT_SANITIZE=ON .
	touch $@

sanitize: install build/sanitize/.installed
	$(SANITIZED) $(BIN)/lit --succinct --verbose test/lit

sanitize-fuzz: install build/sanitize/.installed
	$(SANITIZED) $(BIN)/python -m tools.fuzz --programs 100 --seed 100 --source table layers --compile-share 0 --odd-share 0.4 --deadline 30

benchmark: install
	$(PIP) matplotlib onnxscript openvino
	$(BIN)/python -m tools.benchmarks.speed --groups all

clean:
	rm -rf build $(VENV)
