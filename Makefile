PREFIX ?= /usr/local
BENCH_TASK ?= time
STAGE := target/stage
DEMO := target/demo
PACKAGES ?= target/packages
EMULATED := target/stage-aarch64
SHELL_SCRIPTS := .ci/run $(wildcard ci/*)

WITH_CROSS := $(if $(filter cross,$(MAKECMDGOALS)),+cross)

# Recipes read these from the environment, where a path needs no quoting rules.
export PREFIX DESTDIR PACKAGES LLVM_VERSIONS
export CORETRACE_PREFIX := $(CURDIR)/$(STAGE)
# What ci/with-tools fetched because the system does not package it.
export PATH := $(value PATH):$(CURDIR)/target/tools/bin

# The stage starts empty, or it would keep the plugin of an LLVM that is no longer chosen.
stage = rm -rf $(STAGE) && $(1) cargo run --locked -q -p coretrace-dist -- $(STAGE)
BENCH := cargo run --locked -q -p coretrace-bench -- --prefix $(STAGE)

# With TARGET, packages are made for that platform.
pack = $(if $(LLVM_VERSIONS)$(TARGET),ci/with-tools $(1)$(if $(TARGET),+cross)) \
	cargo run --locked -q -p coretrace-dist -- $(if $(TARGET),--target "$(TARGET)")

.PHONY: all build cross demo test test-long test-real coverage mutants install dist deb bench lint clean help
.NOTPARALLEL:

all: build

build: ## Build for every supported LLVM installed, into target/stage
	$(call stage,$(if $(LLVM_VERSIONS)$(WITH_CROSS),ci/with-tools build$(WITH_CROSS)))

cross: ## Install what it takes to build the other processor's runtime too
	ci/with-tools build+cross true

demo: ## Build the checker alone, then catch the bug in examples/demo.c
	rm -rf $(DEMO) && ci/with-tools build cargo run --locked -q -p coretrace-dist -- --demo $(DEMO)
	@ci/demo $(DEMO)

test: demo ## Build and run the tests
	$(call stage,ci/with-tools test)
	cargo test --locked --workspace --no-fail-fast
	$(BENCH) check --variants coretrace,autofree --only zlib,bzip2,lua

test-long: LLVM_VERSIONS := $(or $(LLVM_VERSIONS),$(if $(LLVM_CONFIG),,all))
test-long: ## Run the long suites, on every supported LLVM that can be had
	$(call stage,ci/with-tools test+long+bench)
	rm -rf $(EMULATED) && if [ "$$(uname -m)" != aarch64 ]; then \
		ci/with-tools cross cargo run --locked -q -p coretrace-dist -- --target aarch64-linux-gnu $(EMULATED); fi
	PROPTEST_CASES=20000 cargo test --locked --workspace --no-fail-fast --features coretrace-e2e/long
	$(BENCH) check --variants coretrace,autofree --opt 0,2
	$(BENCH) planted --opt 0,2
	$(BENCH) collection

test-real: ## Put real projects through their own sanitizer jobs; REAL_ARGS="--only git" chooses
	$(call stage,ci/with-tools real)
	$(BENCH) real $(REAL_ARGS)

coverage: ## Measure which lines the tests run; TESTS="--test fixtures ir/" chooses some
	$(call stage,ci/with-tools test)
	ci/with-tools test+coverage ci/coverage $(STAGE) $(TESTS)

mutants: ## Plant faults in the check-removing steps and the rules, and list those that no test sees
	ci/with-tools mutants ci/mutants $(or $(MUTANTS),all) $(MUTANTS_ARGS)

# Under sudo, cargo is often not on PATH: then what `make` built is installed as it stands.
install: $(if $(shell command -v cargo),build) ## Install into PREFIX (/usr/local), under DESTDIR
	@test -d $(STAGE)/bin || { echo "error: nothing is built and cargo is not on PATH; run make first." >&2; exit 1; }
	umask 022 && mkdir -p "$$DESTDIR$$PREFIX" && cp -RP --remove-destination $(STAGE)/* "$$DESTDIR$$PREFIX/"

dist: ## Pack a relocatable tarball, into target/packages
	$(call pack,build) --tarball "$$PACKAGES"

deb: ## Make Debian packages, into target/packages
	rm -f "$$PACKAGES"/coretrace_*.deb "$$PACKAGES"/coretrace-llvm-*.deb
	$(call pack,build+deb) --deb "$$PACKAGES"

bench: ## Compare with AddressSanitizer; BENCH_TASK=--help lists the other tasks
	$(call stage,ci/with-tools bench$(if $(filter instructions,$(BENCH_TASK)),+cross))
	$(BENCH) $(BENCH_TASK) $(BENCH_ARGS)

lint: ## Run rustfmt, clippy, shellcheck and actionlint
	ci/with-tools lint cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	shellcheck $(SHELL_SCRIPTS)
	env actionlint .github/workflows/*.yml
	sed -n '/^name:/,/^```/p' docs/guide/ci.md | sed '$$d' | actionlint -

clean: ## Remove everything that was built
	cargo clean
	rm -rf $(STAGE) $(DEMO)

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo 'All but build, install, dist, deb and clean first install the system packages they lack.'
	@echo 'LLVM_VERSIONS="19 22" (or "all") chooses the LLVMs, and installs them if need be.'
	@echo 'The default is the newest one installed, else the newest one packaged.'
	@echo 'TARGET=aarch64-linux-gnu makes dist and deb pack for that platform.'
