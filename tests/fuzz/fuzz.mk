# `make fuzz-NAME` runs libFuzzer on tests/fuzz/NAME.c, from the seeds in tests/fuzz/seeds/NAME and
# what earlier runs added to build/fuzz/corpus/NAME. An input that fails is left in build/fuzz.
SECONDS_EACH ?= 600
FUZZ_CC ?= clang
FUZZ_OPTIONS ?= -max_len=4096 -timeout=60
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_FOLDERS = core io backend comm logic data
FUZZ_SOURCES := $(filter-out src/io/h5/%,$(call below,$(addprefix src/,$(FUZZ_FOLDERS)),*.c)) \
	$(addprefix src/neurorule/rules/,rule.c rule_syntax.c rule_text.c written_rules.c) \
	src/neurorule/open_vocabulary.c src/report/criterion.c
FUZZ_FLAGS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: fuzz $(addprefix fuzz-,$(FUZZ_NAMES))
fuzz: $(addprefix fuzz-,$(FUZZ_NAMES))

$(addprefix fuzz-,$(FUZZ_NAMES)): fuzz-%: build/fuzz/bin/%
	@mkdir -p build/fuzz/corpus/$*
	$< -max_total_time=$(SECONDS_EACH) -artifact_prefix=build/fuzz/$*- $(FUZZ_OPTIONS) \
		build/fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*)

build/fuzz/bin/%: build/fuzz/obj/tests/fuzz/%.o build/fuzz/libnesy.a
	@mkdir -p $(@D)
	@echo "link $@"
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

# From an archive, a target takes only the objects that it needs.
build/fuzz/libnesy.a: $(patsubst %.c,build/fuzz/obj/%.o,$(FUZZ_SOURCES) $(BUILD)/commit.c)
	@rm -f $@ && $(AR) qcs $@ $^

# One thread keeps a failure repeatable.
build/fuzz/obj/%.o: %.c tests/fuzz/fuzz.mk
	@mkdir -p $(@D)
	@echo "cc $< (fuzzer)"
	@$(FUZZ_CC) $(filter-out -fopenmp,$(LANGUAGE)) $(DEP_CFLAGS) $(CPPFLAGS) $(FUZZ_FLAGS) \
		-fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

-include $(shell find build/fuzz/obj -name '*.d' 2>/dev/null)
