PREFIX ?= /usr/local
LINTER = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
SOURCES := $(shell find . -path ./bin -prune -o -name '*.go' -print -o -name '*.s' -print) go.mod go.sum fs/README cmd/dshfs/init.yaml $(wildcard gate/python/*.py)

# NVML needs cgo, so it is in where there is a C compiler; NVML= leaves it out. Its functions are bound
# when they are first called, so that dshfs starts without a driver. The other tags keep Go's own lookups.
NVML ?= $(shell echo | $$(go env CC) -E -include stdlib.h - >/dev/null 2>&1 && echo yes)
WITH_NVML = -tags nvml,netgo,osusergo -ldflags=-extldflags=-Wl,-z,lazy

# NVML's header warns of its own deprecated functions by the hundred.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build run test lint fuzz stress bench dist gpu-kit gpu-check install uninstall

build: bin/dshfs bin/man

bin/dshfs: $(SOURCES)
	$(if $(NVML),CGO_ENABLED=1 go build $(WITH_NVML),CGO_ENABLED=0 go build) -o $@ ./cmd/dshfs
	@touch $@

bin/man: bin/dshfs $(wildcard docs/*.md) scripts/man.sh
	scripts/man.sh $@

dist: build
	scripts/dist.sh

run: build
	scripts/run.sh $(MODEL)

# The engine is under the race detector in its own tests. Other tests have bin/dshfs as their engine.
# SQLite is translated C, in which checking each pointer finds nothing and takes a fifth of the time.
RACE_TEST = RAPID_SEED=1 GORACE=atexit_sleep_ms=0 DSHFS_TEST_CHILD=$(CURDIR)/bin/dshfs \
	go test -race $(WITH_NVML) -gcflags=modernc.org/...=-d=checkptr=0 -count 1 -timeout 20m

# These take every core, and their engines slow each other down, so they run one at a time.
HEAVY = ./engine ./sched ./cmd/dshfs
LIGHT = $(filter-out $(shell go list $(HEAVY)),$(shell go list -tags nvml ./...))

# CI builds the engine as the official release is built, since that is what users get.
test: build
	scripts/packages.sh run build test
	bin/dshfs setup $(if $(CI),--build --portable)
	bin/dshfs pull hf:HuggingFaceTB/SmolLM2-135M-Instruct
	bin/dshfs pull hf:ibm-granite/granite-4.0-350m
	bin/dshfs pull hf:sentence-transformers/all-MiniLM-L6-v2
	@echo go test -race, all but $(HEAVY)
	@$(RACE_TEST) $(LIGHT)
	$(RACE_TEST) -p 1 $(HEAVY)
	$(MAKE) fuzz FUZZTIME=1000x

FUZZTIME ?= 1m
# Instrumenting these takes minutes, and no fuzzer reaches them.
UNGUIDED = -gcflags=github.com/openai/...=-d=libfuzzer=0 -gcflags=modernc.org/...=-d=libfuzzer=0
fuzz:
	go test ./audit -run - -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./engine/chat -run - -fuzz FuzzCalls -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./engine/grammar -run - -fuzz FuzzSchema -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./schema -run - -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test $(UNGUIDED) ./model -run - -fuzz FuzzStream -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./adblob -run - -fuzz FuzzYAML -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./adblob -run - -fuzz FuzzBlob -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test $(UNGUIDED) ./fs/ninep -run - -fuzz FuzzRequests -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test $(UNGUIDED) ./fs/ninep -run - -fuzz FuzzAddress -fuzztime $(FUZZTIME) -fuzzminimizetime 100x
	go test ./fs/ninep/link -run - -fuzz FuzzRecords -fuzztime $(FUZZTIME) -fuzzminimizetime 100x

# make test has a short run of each, under the race detector, and fewer of the scripts through 9P.
stress: build
	go test -count 1 -timeout 2h -v ./cmd/dshfs -stress $(ARGS)
	$(MAKE) bench ARGS=scale

lint:
	go vet -tags nvml ./...
	GOARCH=arm64 go vet ./engine/... ./gpu/...
	go run $(LINTER) run --build-tags nvml
	shellcheck --shell=bash .ci/run scripts/*.sh packaging/debian/p* examples/log-service examples/*/*.sh cmd/dshfs/testdata/*sh cmd/dshfs/testdata/*/*sh
	ruff check --no-cache .
	mypy --strict --python-version 3.10 --cache-dir /dev/null gate/python/*.py examples/*/*.py

bench: build
	CGO_ENABLED=0 go run ./bench $(ARGS)

gpu-kit: build
	scripts/gpu.sh pack

gpu-check:
	scripts/gpu.sh check

install: build
	scripts/install.sh $(PREFIX)

uninstall:
	scripts/install.sh $(PREFIX) undo
