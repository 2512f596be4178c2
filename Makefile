MODULE  := github.com/drover-project/drover
VERSION ?= 0.1.0
LDFLAGS := -s -w -X $(MODULE)/internal/version.stamp=$(VERSION)
TOOLS   := $(CURDIR)/.cache/tools
RACE    := $(CURDIR)/.cache/race
BINS    := ./controller/cmd/drover ./agent/cmd/drover-agent

export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.PHONY: build build-race demo test test-race fuzz lint lint-go lint-proto lint-scripts lint-web generate bench chaos clean

build:
	go build -buildvcs=false -ldflags '$(LDFLAGS)' -o bin/ $(BINS)

build-race:
	CGO_ENABLED=1 go build -race -buildvcs=false -o $(RACE)/ \
	-ldflags '$(LDFLAGS) -X $(MODULE)/internal/testkit/racelog.path=$(RACE)/reports/race' $(BINS)

demo: build
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	bin/drover lab --hosts web1,web2,web3 -- bin/drover play examples/demo/site.yml --stream -e base="$$dir"

test: build
	go test -count=1 -timeout 15m ./...

# Needs a C compiler. Plugins and jobs write their reports to files, since no test reads their standard error.
test-race: build build-race
	rm -rf $(RACE)/reports && mkdir -m 1777 $(RACE)/reports
	CGO_ENABLED=1 go test -race -count=1 -timeout 15m $$(go list ./... | grep -v '^$(MODULE)/tests/')
	DROVER_TEST_BINARIES=$(RACE) go test -count=1 -timeout 15m ./tests/conformance; status=$$?; \
	! find $(RACE)/reports -type f -exec cat {} + | grep '' && exit $$status

FUZZTIME ?= 10s
fuzz:
	scripts/fuzz.sh $(FUZZTIME) $(FUZZ)

lint: lint-go lint-proto lint-scripts lint-web

lint-go: $(TOOLS)/lint.stamp
	go build ./...
	go mod tidy -diff
	$(TOOLS)/golangci-lint run ./...

lint-proto: $(TOOLS)/buf.stamp $(TOOLS)/proto.stamp
	$(TOOLS)/buf lint
	$(TOOLS)/buf format --diff --exit-code
	@out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && \
	PATH="$(TOOLS):$$PATH" buf generate --output "$$out" && \
	diff -r -x '*.proto' "$$out/proto" proto || { echo 'The generated code is stale: run make generate.'; exit 1; }

# The Python under tests/ is what users write, as test data: linted, but not typed.
lint-scripts:
	shellcheck -x .ci/run $$(git ls-files '*.sh' ':!tests/conformance')
	ruff check .
	mypy --strict $$(git ls-files '*.py' ':!tests' ':!*/testdata/*')

lint-web:
	biome lint --error-on-warnings $$(git ls-files '*.js')

generate: $(TOOLS)/buf.stamp $(TOOLS)/proto.stamp
	PATH="$(TOOLS):$$PATH" buf generate

bench: build
	scripts/bench/run.sh $(BENCH)

SEED ?= 1
chaos: build
	DROVER_CHAOS_TASKS=1000 DROVER_CHAOS_HOSTS=10 DROVER_CHAOS_SEED=$(SEED) DROVER_TEST_LONG=1 \
	go test -count=1 ./controller/internal/hosts/fleet

clean:
	rm -rf bin dist .cache

# Each folder under tools/ pins programs in a module of its own, out of the main go.mod.
$(TOOLS)/%.stamp: tools/%/go.mod
	GOBIN=$(TOOLS) go install -C tools/$* tool
	@touch $@

-include packaging/packaging.mk
