VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local

# A build of its own, since libFuzzer instruments every object.
ifeq ($(MAKECMDGOALS),fuzz)
override BUILD := $(BUILD)/fuzz
FUZZING := -fsanitize=fuzzer
endif

ifeq ($(origin CC),default)
CC := clang
endif
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
MAKEFLAGS += -j$(shell nproc) --no-builtin-rules

PACKAGES := libbpf libdw libelf glib-2.0 jansson liblzma ncursesw libprotobuf-c sqlite3 zlib
# Rows of tables leave out the fields that they do not use.
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers $(if $(WERROR),-Werror)
CFLAGS ?= -O2 -g
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DOFFCPU_VERSION='"$(VERSION)"' -I. -Isrc \
	-isystem $(BUILD) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LDLIBS := $(shell pkg-config --libs $(PACKAGES)) -liberty -lm
# The kernel fixes the parameters of callbacks.
BPF_WARNINGS := -Wno-unused-parameter
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86 -I. -Isrc \
	-idirafter /usr/include/x86_64-linux-gnu
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all $(FUZZING)

SOURCES := $(wildcard src/*/*.c tui/*.c)
PPROF := $(BUILD)/pprof.pb-c
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(PPROF).o
# Unit tests link all that needs no kernel.
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,\
	$(filter-out src/capture/% src/cli/main.c,$(SOURCES)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,\
	$(SOURCES) $(wildcard bpf/*.c) $(shell find tests -name '*.c' -o -name '*.cc' -o -name '*.cpp'))
SKELETON := $(BUILD)/offcpu.skel.h
DEB := $(BUILD)/offcpu_$(VERSION)_amd64.deb
SHARE = $(DESTDIR)$(PREFIX)/share

.PHONY: all static deb install uninstall unit fuzz tidy clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/offcpu
static: $(BUILD)/offcpu-static
deb: $(DEB)
unit: $(UNIT_TESTS) $(BUILD)/unit/make_recording
fuzz: $(FUZZERS)
tidy: $(TIDY_STAMPS)

$(BUILD)/offcpu: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# The linker warns of user lookups in a static program; main.c keeps them to /etc's files.
$(BUILD)/offcpu-static: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections $^ \
		$(shell pkg-config --static --libs $(PACKAGES)) -liberty -lm -o $@

define INSTALL_FILES
	install -D $< "$(DESTDIR)$(PREFIX)/bin/offcpu"
	install -Dm644 packaging/offcpu.1 "$(SHARE)/man/man1/offcpu.1"
	install -Dm644 packaging/offcpu.bash "$(SHARE)/bash-completion/completions/offcpu"
	install -Dm644 packaging/offcpu.zsh "$(SHARE)/zsh/site-functions/_offcpu"
	install -Dm644 -t "$(SHARE)/doc/offcpu" LICENSE $(wildcard *.md docs/*.md)
endef

install: $(BUILD)/offcpu
	$(INSTALL_FILES)

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/offcpu" "$(SHARE)/man/man1/offcpu.1" \
		"$(SHARE)/bash-completion/completions/offcpu" "$(SHARE)/zsh/site-functions/_offcpu"
	rm -rf "$(SHARE)/doc/offcpu"

$(DEB): override DESTDIR := $(BUILD)/deb
$(DEB): override PREFIX := /usr
$(DEB): $(BUILD)/offcpu $(wildcard packaging/* *.md docs/*.md)
	rm -rf $(BUILD)/deb
	$(INSTALL_FILES)
	packaging/make-deb $(BUILD)/deb $(VERSION) $@

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(filter $(BUILD)/obj/src/capture/%,$(OBJECTS)): | $(SKELETON)

# Linking through bpftool drops the DWARF and keeps the BTF.
$(BUILD)/offcpu.bpf.o: bpf/offcpu.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) $(BPF_WARNINGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.full
	$(BPFTOOL) gen object $@ $@.full

$(SKELETON): $(BUILD)/offcpu.bpf.o
	$(BPFTOOL) gen skeleton $< name offcpu_bpf >$@

$(PPROF).c $(PPROF).h &: src/output/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF).o: $(PPROF).c
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(foreach tree,obj sanitized,$(BUILD)/$(tree)/src/output/pprof.o) \
	$(BUILD)/tidy/src/output/pprof.c.ok: $(PPROF).h
$(foreach tree,obj sanitized,$(BUILD)/$(tree)/src/output/markup.o): $(wildcard src/output/web/*)

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(SANITIZE) -MMD -MP -c $< -o $@

$(BUILD)/sanitized/liboffcpu.a: $(UNIT_OBJECTS) $(PPROF).o
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/liboffcpu.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(LDLIBS) -o $@

$(BUILD)/fuzz_%: $(BUILD)/sanitized/tests/fuzz/fuzz_%.o $(BUILD)/sanitized/liboffcpu.a
	$(CC) $(SANITIZE) $^ $(LDLIBS) -o $@

# A stamp for each file lets clang-tidy run in parallel, and only on what changed.
TIDY_FLAGS = $(PROJECT_FLAGS)
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/bpf/%: WARNINGS += $(BPF_WARNINGS)
$(filter %.cc.ok %.cpp.ok,$(TIDY_STAMPS)): TIDY_FLAGS = -std=gnu++17
$(filter $(BUILD)/tidy/src/capture/%,$(TIDY_STAMPS)): | $(SKELETON)

$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	clang-tidy --quiet $< -- $(TIDY_FLAGS) $(WARNINGS) -fno-caret-diagnostics
	@touch $@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(TIDY_STAMPS:.ok=.d) $(BUILD)/offcpu.bpf.d \
	$(wildcard $(BUILD)/sanitized/tests/*/*.d)
