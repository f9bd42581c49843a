# `make help` lists the targets. Settings may go on the command line or into config.mk.
-include config.mk

VARIANT ?= release
BUILD ?= $(if $(filter release,$(VARIANT)),build,build/$(VARIANT))
JOBS ?= $(shell nproc)
PKG_CONFIG ?= pkg-config
PREFIX ?= /usr/local

# Conda's pkg-config would look for its libraries under PREFIX.
pkg_config = $(shell unset PREFIX; $(PKG_CONFIG) $(1))
export MPI_PACKAGE := $(or $(MPI_PACKAGE),$(shell PKG_CONFIG='$(PKG_CONFIG)' tools/find_mpi.sh))
# Asked only when a recipe needs them, since `make test` may have to install them first.
library_flags = $(patsubst -I%,-isystem %,$(call pkg_config,$(1) $(2)))
once = $(eval $(1) := $$(call library_flags,$(2),$(3)))$($(1))
OWN_LIBS := $(DEP_LIBS)
PACKAGES = openblas libconfig yajl zlib libpng libjpeg libtiff-4 libwebp libwebpdemux expat
DEP_CFLAGS ?= $(call once,DEP_CFLAGS,--cflags,$(MPI_PACKAGE) $(PACKAGES))
# MPICH goes on to list the libraries that it needs itself, which may not be there to link with.
first_library = $(filter-out -l%,$(1)) $(firstword $(filter -l%,$(1)))
DEP_LIBS ?= $(call first_library,$(call pkg_config,--libs $(MPI_PACKAGE))) $(call library_flags,--libs,$(PACKAGES))
# Where GNU libiconv's header hides the C library's, as in conda and Spack, its library must follow.
ICONV_LIBS ?= $(shell $(CC) $(DEP_CFLAGS) $(CPPFLAGS) -E -dM -include iconv.h -x c /dev/null | grep -q _LIBICONV_VERSION && echo -liconv)
CUNIT_LIBS ?= $(call once,CUNIT_LIBS,--libs,cunit)

# -g1 gives lines to backtraces and profiles. Variables too, with -g, take an eighth longer to compile.
CFLAGS_release = -O3 -g1
# Three of UBSan's checks of pointers are slow, and ASan reports the bad accesses too.
CFLAGS_sanitize = -O1 -g1 -fsanitize=address,undefined -fno-sanitize=null,object-size,pointer-overflow \
	-fno-sanitize-recover=all -DNS_POISON
CFLAGS ?= $(CFLAGS_$(VARIANT))
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# Older GCCs also report the fields that a designated initializer leaves 0.
ifneq ($(filter 8 9 10,$(firstword $(subst ., ,$(shell $(CC) -dumpversion)))),)
WARNINGS += -Wno-missing-field-initializers
endif
# No -ffast-math: log-probabilities need infinities. These two only let loops vectorise.
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -fopenmp -fno-math-errno -fno-trapping-math -Isrc -I.
# One set of objects serves the program and the library.
COMPILE = $(CC) $(LANGUAGE) -fPIC -fno-semantic-interposition $(WARNINGS) $(DEP_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) -fopenmp $(CFLAGS) $(LDFLAGS)
LIBS = $(DEP_LIBS) $(ICONV_LIBS) -ldl -lm

below = $(sort $(shell find $(1) -name '$(2)'))
SIMD_SOURCES := $(wildcard src/cpu/simd/*.c)
CLI_SOURCES := $(wildcard src/cli/*.c)
LIB_SOURCES := $(filter-out $(CLI_SOURCES) src/io/h5/% mpi/nccl.c,$(call below,src mpi,*.c))

objects = $(patsubst %.c,$(BUILD)/obj/%$(2).o,$(1))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES) $(BUILD)/commit.c)
ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
LIB_OBJECTS += $(call objects,$(SIMD_SOURCES),.avx2) $(call objects,src/cpu/simd/conv.c src/cpu/simd/winograd.c,.avx512)
endif
# These let vectors stay in registers, which is several times faster.
ifeq ($(VARIANT),sanitize)
$(BUILD)/obj/src/cpu/simd/%: private CFLAGS += -O2 -fno-sanitize-address-use-after-scope -fno-sanitize=alignment
$(BUILD)/obj/src/cpu/simd/%: private PRECOMPILED =
endif

.PHONY: all help install uninstall dist setup demo test test-cuda test-python test-toolchains test-programs bundle bench bench-launches bench-growth bench-memory bench-exchange bench-contrast bench-tasks oracle oracle-scenes oracle-vision results paper lint format clean
.DELETE_ON_ERROR:
.SECONDARY:

# The number goes up when a program built against an older nesy.h would break.
LIBRARY := $(BUILD)/libnesy.so.0
ARCHIVE := $(BUILD)/libnesy.a

all: $(BUILD)/nesy $(LIBRARY)

help:
	@echo 'make            build $(BUILD)/nesy and libnesy, and the CUDA plug-in if nvcc is there'
	@echo 'make install    copy them, nesy.h, the configs, the sample, the manual and a module file to PREFIX (/usr/local), under DESTDIR'
	@echo 'make uninstall  remove those again'
	@echo 'make dist       pack the sources as an archive that builds without git'
	@echo 'make setup      install the system packages that are missing'
	@echo 'make demo       set up, then train without and with the search for a grounding'
	@echo 'make test       set up, then run the tests (VARIANT=sanitize adds ASan and UBSan)'
	@echo 'make test-cuda  test the CUDA back end under the emulator'
	@echo 'make test-python  test the Python package, PyTorch modules and TensorBoard files (installs their packages)'
	@echo 'make test-toolchains  build with GCC 8, CUDA 12 and cuDNN 9.0 (downloads them to TOOLCHAINS)'
	@echo 'make bundle     pack an archive for an offline GPU node'
	@echo 'make oracle     compare clusters, model file and scene metrics with Python libraries'
	@echo 'make oracle-vision  compare the backbones, Mask2Former and DETR with PyTorch (PHOTOS=pictures)'
	@echo 'make bench      time nesy beside PyTorch (MNIST=folder of full MNIST)'
	@echo 'make bench-launches  count what a step asks of a GPU, under the emulator'
	@echo 'make bench-growth    measure time and memory at ten times the data'
	@echo 'make bench-memory    measure the peak memory of a rank, up to a million pictures'
	@echo 'make bench-exchange  score the global and the local exchange on 1 to 32 ranks'
	@echo 'make bench-tasks     score the default recipe on 18 tasks (CIFAR10=folder)'
	@echo 'make bench-contrast  score the default recipe on faded digits'
	@echo 'make results    measure the accuracy table'
	@echo 'make paper      train the tables and figures of the EGP paper, and write results/paper.md'
	@echo 'make fuzz       run libFuzzer on each parser (fuzz-NAME for one; SECONDS_EACH=600)'
	@echo 'make lint       clang-format, clang-tidy, shellcheck, ruff, mypy, the layering, the links'
	@echo 'make docs       write the key reference from the tables in the code'
	@echo 'make format     rewrite the sources in the house format'

# Thin, and with the internal names: for the program and the tests.
$(ARCHIVE): $(LIB_OBJECTS)
	@rm -f $@ && $(AR) qcsT $@ $^

# nodelete: OpenMP's threads and libtiff's handlers outlive dlclose.
$(LIBRARY): $(call objects,$(wildcard src/api/*.c)) $(ARCHIVE) src/api/libnesy.map
	@echo "link $@"
	@$(LINK) -shared -Wl,-z,nodelete,-soname,$(@F),--version-script=src/api/libnesy.map -o $@ $(filter-out %.map,$^) $(LIBS)
	@ln -sf $(@F) $(@D)/libnesy.so

$(BUILD)/nesy: $(call objects,$(CLI_SOURCES)) $(ARCHIVE)
	@echo "link $@"
	@$(LINK) -o $@ $^ $(LIBS)

# Most sources include the kernels, whose parsing is a fifth of a build. Clang's precompiled
# headers work otherwise, and ccache caches nothing that uses one.
ifneq ($(and $(findstring Free Software Foundation,$(shell $(CC) --version)),$(if $(findstring ccache,$(CC)),,yes)),)
PRECOMPILED := $(BUILD)/obj/precompiled.h
# GCC 12 crashes when it reads a header precompiled with -O1 under -O2, so the flags must match.
$(PRECOMPILED).flags: export line = $(CC) $(CFLAGS)
$(PRECOMPILED).flags: FORCE
	@mkdir -p $(@D)
	@echo "$$line" | cmp -s - $@ || echo "$$line" > $@

$(PRECOMPILED): Makefile
	@mkdir -p $(@D)
	@echo '#include "backend/backend.h"' > $@

$(PRECOMPILED).gch: $(PRECOMPILED) $(PRECOMPILED).flags | $(BUILD)/libraries-found
	@$(COMPILE) -o $@ $<
endif

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/libraries-found $(PRECOMPILED:=.gch)
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(COMPILE) $(PRECOMPILED:%=-fpch-deps -include %) -c -o $@ $<

$(BUILD)/obj/%.avx2.o: %.c Makefile | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	@echo "cc $< (AVX2)"
	@$(COMPILE) -mavx2 -mfma -DNS_SIMD_SET=avx2 -c -o $@ $<

$(BUILD)/obj/%.avx512.o: %.c Makefile | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	@echo "cc $< (AVX-512)"
	@$(COMPILE) -mavx512f -mfma -DNS_SIMD_SET=avx512 -c -o $@ $<

# Changes only when the commit does.
$(BUILD)/commit.c: FORCE
	@mkdir -p $(@D)
	@line="const char ns_commit[] = \"$$(tools/commit.sh)\";"; \
		echo "$$line" | cmp -s - $@ || echo "$$line" > $@

# Changes only when the MPI does, which then rebuilds the few files that see mpi.h.
$(BUILD)/mpi-flags: FORCE | $(BUILD)/libraries-found
	@line='$(MPI_PACKAGE) $(or $(OWN_LIBS),$(call pkg_config,--cflags --libs $(MPI_PACKAGE)))'; \
		echo "$$line" | cmp -s - $@ || echo "$$line" > $@

$(call objects,$(wildcard mpi/*.c tests/mpi/*.c) tests/api/ranks.c): $(BUILD)/mpi-flags
# GCC takes MPICH's MPI_STATUSES_IGNORE, the address 1, for an array that is too small.
ifeq ($(filter ompi%,$(MPI_PACKAGE)),)
$(BUILD)/obj/mpi/%: WARNINGS += $(if $(findstring clang,$(shell $(CC) --version)),,-Wno-stringop-overflow)
endif

$(BUILD)/libraries-found:
	$(if $(OWN_LIBS),,@PKG_CONFIG='$(PKG_CONFIG)' CC='$(CC)' tools/setup.sh --check)
	@mkdir -p $(@D) && touch $@

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: all
	@tools/install.sh $(BUILD)

uninstall:
	@tools/install.sh --uninstall

dist:
	@tools/dist.sh $(BUILD)

setup:
	@PKG_CONFIG='$(PKG_CONFIG)' CC='$(CC)' tools/setup.sh

# These build in a second make, which sees the libraries that setup has just installed.
SUBMAKE = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS))

demo: setup
	@$(SUBMAKE) $(BUILD)/nesy
	@tools/demo.sh $(BUILD)/nesy $(BUILD)/demo

test: setup
	@$(SUBMAKE) test-programs
	@tests/run.sh $(BUILD)

test-cuda: setup
	@$(SUBMAKE) test-programs $(PLUGIN) $(BUILD)/plan-convolutions $(BUILD)/plan-attention $(BUILD)/print-ranges.so \
		$(BUILD)/emulated/libnesy-cuda.so $(BUILD)/emulated/planted $(BUILD)/count-step $(PTX)
	@tests/run.sh $(BUILD) "" tests/cuda/test_*.sh tests/emulator/test_*.sh

TOOLCHAINS ?= build/toolchains

test-toolchains: setup
	@JOBS=$(JOBS) tests/cuda/toolchains.sh '$(TOOLCHAINS)' $(ONLY)

bundle: all
	@tools/bundle.sh $(BUILD) $(BUILD)/nesy-bundle.tar.gz

test-programs: $(BUILD)/nesy $(LIBRARY) $(BUILD)/unit-tests $(BUILD)/rank-tests $(BUILD)/test-tool $(BUILD)/cluster-file \
	$(BUILD)/scene-file $(BUILD)/sample-manifest $(BUILD)/vector-task $(BUILD)/unsafe-blas.so \
	$(BUILD)/library-client $(BUILD)/library-ranks

$(BUILD)/unsafe-blas.so: tests/cpu/unsafe_blas.c | $(BUILD)/libraries-found
	@echo "cc $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(DEP_CFLAGS) -shared -fPIC -o $@ $< -ldl

SUPPORT_OBJECTS := $(call objects,$(wildcard tests/support/*.c))
RANK_TESTS := $(wildcard tests/mpi/*.c)
UNIT_TESTS := $(filter-out $(RANK_TESTS),$(call below,tests,test_*.c))

$(BUILD)/unit-tests: $(call objects,$(UNIT_TESTS) tests/main.c) $(SUPPORT_OBJECTS) $(ARCHIVE)
$(BUILD)/rank-tests: $(call objects,$(RANK_TESTS) tests/main.c) $(SUPPORT_OBJECTS) $(ARCHIVE)
$(BUILD)/test-tool: $(call objects,tests/cli/tool.c tests/support/random_resnet.c) $(ARCHIVE)
$(BUILD)/sample-manifest: $(call objects,tests/cli/sample_manifest.c) $(ARCHIVE)
$(BUILD)/vector-task: $(call objects,tests/cli/vector_task.c) $(ARCHIVE)
$(BUILD)/cluster-file: $(call objects,tests/oracle/cluster_file.c) $(ARCHIVE)
$(BUILD)/model-count: $(call objects,tests/real/model_count.c) $(ARCHIVE)
$(BUILD)/scene-file: $(call objects,tests/oracle/scene_file.c tests/support/random_scenes.c) $(ARCHIVE)
$(BUILD)/vision-file: $(call objects,tests/oracle/vision_file.c tests/support/vision_case.c) $(ARCHIVE)
$(BUILD)/unit-tests $(BUILD)/rank-tests $(BUILD)/test-tool $(BUILD)/model-count $(BUILD)/cluster-file $(BUILD)/scene-file \
	$(BUILD)/sample-manifest $(BUILD)/vector-task $(BUILD)/vision-file:
	@echo "link $@"
	@$(LINK) -o $@ $^ $(CUNIT_LIBS) $(LIBS)

# They take nesy.h's names from the shared library, and only readers of files from the archive.
$(BUILD)/library-client $(BUILD)/library-ranks: $(BUILD)/library-%: $(BUILD)/obj/tests/api/%.o $(LIBRARY) $(ARCHIVE)
	@echo "link $@"
	@$(LINK) -Wl,-rpath,'$$ORIGIN' -o $@ $^ $(LIBS)

# Python serves its own package, the peer benchmark, the oracles and the linters, never the program.
VENV ?= build/venv
MNIST ?= data/mnist

$(VENV)/%.installed: tests/requirements-%.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile -r $<
	@touch $@

# sgbench needs an older NumPy than the peer does.
$(VENV)-scenes/installed: tests/requirements-scenes.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	@touch $@

test-python: all $(VENV)/python.installed
	$(VENV)/bin/mypy --strict --no-error-summary python docs/examples
	NESY=$(BUILD)/nesy $(VENV)/bin/pytest --quiet

$(MNIST):
	tools/download_mnist.sh $@

bench: all $(BUILD)/cluster-file $(VENV)/peer.installed $(VENV)/vision.installed | $(MNIST)
	$(VENV)/bin/python tests/bench/compare.py --build $(BUILD) --mnist $(MNIST) --only '$(ONLY)'

bench-launches: all $(BUILD)/count-step $(BUILD)/emulated/libnesy-cuda.so
	tests/bench/launches.sh $(BUILD)

bench-growth: all $(VENV)/growth.installed
	$(VENV)/bin/python tests/bench/growth --nesy $(BUILD)/nesy --only '$(ONLY)'

bench-memory: all $(VENV)/growth.installed
	. tools/mpi_env.sh && $(VENV)/bin/python tests/bench/growth/memory.py --nesy $(BUILD)/nesy --only '$(ONLY)'

bench-exchange: all | $(MNIST)
	. tools/mpi_env.sh && python3 tests/bench/exchange.py --nesy $(BUILD)/nesy --mnist $(MNIST) --out $(BUILD)/exchange

FASHION ?= /usr/share/datasets/fashion-mnist
CIFAR10 ?= data/cifar10

bench-contrast: all $(VENV)/python.installed
	PYTHONPATH=python $(VENV)/bin/python tests/bench/contrast.py --jobs $(JOBS)

bench-tasks: all | $(MNIST)
	python3 tests/bench/tasks --nesy $(BUILD)/nesy --out $(BUILD)/tasks --mnist '$(MNIST)' --fashion '$(FASHION)' \
		--cifar10 '$(CIFAR10)' --jobs $(JOBS) --only '$(ONLY)' \
		--dinov2 "$$(tools/download_model.sh facebook/dinov2-small $(BUILD)/models/facebook/dinov2-small)"

oracle-scenes: $(BUILD)/scene-file $(VENV)-scenes/installed
	$(VENV)-scenes/bin/python tests/oracle/scene_metrics.py --build $(BUILD)

ORACLE_MODELS = microsoft/resnet-50 timm/resnet18.a1_in1k facebook/dinov2-small google/vit-base-patch16-224 \
	microsoft/swin-tiny-patch4-window7-224

oracle-vision: $(BUILD)/vision-file $(VENV)/vision.installed
	$(VENV)/bin/python tests/oracle/vision.py --tool $< --photos $(PHOTOS) \
		--detr $$(tools/download_model.sh facebook/detr-resnet-50 $(BUILD)/models/facebook/detr-resnet-50) --backbones \
		$$(for name in $(ORACLE_MODELS); do tools/download_model.sh $$name $(BUILD)/models/$$name; done)

oracle: test-programs oracle-scenes $(VENV)/peer.installed | $(MNIST)
	$(VENV)/bin/python tests/oracle/check.py --build $(BUILD) --mnist $(MNIST)

results: all | $(MNIST)
	python3 tests/bench/accuracy.py --nesy $(BUILD)/nesy --mnist $(MNIST)

PAPER_RUNS ?= runs/paper

paper: all | $(MNIST)
	python3 tools/paper_runs.py --nesy $(BUILD)/nesy --out '$(PAPER_RUNS)' --mnist '$(MNIST)' \
		--monumai '$(MONUMAI)' --jobs $(JOBS) --only '$(ONLY)' $(if $(KEEP),--keep)
	python3 tools/paper_page.py

C_FILES = $(shell find src mpi cuda tests docs/examples -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')
TIDY_TARGETS = $(addprefix tidy/,$(filter %.c %.cpp %.cu,$(C_FILES)))

lint: $(VENV)/lint.installed $(TIDY_TARGETS)
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck -x .ci/run $(shell find cuda slurm tools tests -name '*.sh')
	$(VENV)/bin/ruff check --quiet .
	$(VENV)/bin/ruff format --quiet --check .
	$(VENV)/bin/mypy --strict --no-error-summary tools
	tools/check_layers.sh
	python3 tools/check_links.py

# CUDA sources are read as the emulator compiles them. omp.h comes from the compiler in use.
TIDY_LANGUAGE.c = -std=gnu11 -D_GNU_SOURCE
TIDY_LANGUAGE.cpp = -std=c++17 -DOMPI_SKIP_MPICXX
TIDY_LANGUAGE.cu = -std=c++17 -x c++ -include tests/emulator/device.h
# The analyser's budget for a function. Its own default, 225000, takes four times as long.
TIDY_NODES ?= 25000
tidy/%: %
	@clang-tidy --quiet $< -- $(TIDY_LANGUAGE$(suffix $<)) -Isrc -I. -Isrc/api $(DEP_CFLAGS) $(CUDA_INCLUDES) \
		-idirafter $(shell $(CC) -print-file-name=include) '-D__malloc__(...)=' -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

format: $(VENV)/lint.installed
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format --quiet .

clean:
	rm -rf build

include tools/docs.mk
include src/io/h5/h5.mk
include cuda/cuda.mk
include tests/emulator/emulator.mk
include tests/fuzz/fuzz.mk

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
