# Static builds, and one build cache for all that is below.
export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
ARCH ?= $(shell go env GOARCH)
FUZZTIME ?= 30s

PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# Go takes the version from the tag or commit that it builds.
VERSION = $(shell bin/slipway version | cut -d ' ' -f 2)

.PHONY: help build demo console test test-race test-browser test-hosts lint lint-console compatible fuzz bench image dist generate clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Write bin/slipway
	go build -o bin/slipway ./cmd/slipway

demo: build ## Run the example fleet on three local control planes, until Ctrl-C
	go build -o bin/demo ./test/demo
	@exec bin/demo

# -count=1, because Go's test cache does not see the programs that tests run. make lint runs vet.
# One package more than there are cores runs at a time, since some mostly wait.
GO_TEST = go test -count=1 -vet=off -timeout 30m -p $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

# The packages that take longest start first.
test: ## Run all tests, with real API servers and PostgreSQL
	$(GO_TEST) ./test/e2e ./internal/operator ./internal/agent ./...
	SLIPWAY_TEST_DATABASE=postgres $(GO_TEST) ./internal/server/services ./internal/server/httpapi

# The default is the packages whose goroutines share the most state. RACE=./... runs all.
# It uses PostgreSQL, where writes do run side by side. SQLite is written in Go, and ten times as slow under the detector.
RACE ?= ./internal/agent ./internal/server/services ./internal/server/httpapi ./internal/server/agents ./internal/server/batch \
  ./internal/kube ./internal/parallel ./internal/plan ./internal/operator/control ./internal/provision/relay

test-race: ## Run the tests of the packages in RACE with the race detector; needs a C compiler
	SLIPWAY_TEST_DATABASE=postgres CGO_ENABLED=1 $(GO_TEST) -race $(RACE)

# Building and testing the program need no Node; working on the console does.
web/node_modules: web/package-lock.json
	cd web && npm ci --no-audit --no-fund && touch node_modules

console: web/node_modules ## Build web/ into internal/server/console/dist, which is committed
	cd web && npm run --silent build

lint-console: web/node_modules ## Run tsc, ESLint and Prettier, and check that the committed console is fresh
	cd web && npm run --silent lint && npm run --silent build -- --outDir ../bin/console --logLevel warn
	@diff -rq bin/console internal/server/console/dist || { echo 'The committed console is stale; run make console.'; exit 1; }

test-browser: build web/node_modules ## Drive the console in Chromium; RUN picks tests, and SCREENSHOTS names a folder for pictures
	go run ./test/browser --grep '$(RUN)'

# Outside make test, for its length. RUN names some of its tests.
test-hosts: export LAB ?= /var/cache/slipway/hosts
test-hosts: image dist/slipway-linux-$(ARCH).deb ## Build, upgrade and destroy real clusters on hosts in namespaces; needs root
	test/hosts/lab/build.sh
	go test -c -tags hosts -o bin/hosts.test ./test/hosts
	bin/hosts.test -test.list '$(RUN)'
	cd test/hosts && lab/enter.sh ../../bin/hosts.test -test.v -test.timeout 90m -test.run '$(RUN)'

compatible: ## Fail on a change that would break a client of a released HTTP API
	for released in test/released/*/openapi.json; do \
	  go run github.com/oasdiff/oasdiff@v1.39.0 breaking --fail-on ERR --severity-levels test/released/severities.txt $$released docs/openapi.json || exit; done

# The linter's cache holds paths, so checkouts that share one report each other's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run golangci-lint and go vet
	$(GOLANGCI_LINT) run
	go vet -tags hosts ./...
	@! grep -rnE --include '*.md' '^(<<<<<<<|>>>>>>>) ' docs README.md CHANGELOG.md || { echo 'A merge has left its markers.'; exit 1; }

fuzz: ## Fuzz the renderer and the document reader, each for FUZZTIME
	go test -run '^$$' -fuzz FuzzBody -fuzztime $(FUZZTIME) ./internal/render/engine
	go test -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) ./internal/model/document

bench: build web/node_modules ## Measure against the targets; ONLY names some of the parts that docs/performance.md lists
	go run ./bench $(ONLY)

image: dist/slipway-linux-$(ARCH).image.tar ## Write the image to bin/slipway-image.tar, with no Docker; ARCH=arm64 for Arm
	cp $< bin/slipway-image.tar

linux = $(addprefix dist/slipway-,$(filter linux-%,$(PLATFORMS)))
artifacts = $(addprefix dist/slipway-,$(PLATFORMS)) $(linux:=.deb) $(linux:=.image.tar)

dist: $(artifacts) ## Write the programs, Debian packages, images and checksums to dist/, for PLATFORMS
	cd dist && shasum -a 256 $(notdir $^) > SHA256SUMS

.PRECIOUS: dist/slipway-%
dist/slipway-%: build
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build -trimpath -ldflags '-s -w' -o $@ ./cmd/slipway

dist/slipway-linux-%.image.tar: dist/slipway-linux-%
	go run ./tools/image -program $< -arch $* -tag 'slipway:$(subst +,-,$(VERSION))' -out $@

dist/slipway-linux-%.deb: dist/slipway-linux-%
	ARCH=$* VERSION='$(VERSION:dev=0.0.0-dev)' go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package --config deploy/deb/nfpm.yaml --target $@

generate: build ## Rewrite the schemas, the references and the example's snapshot; make test fails if they are stale
	go run ./tools/reference
	go generate ./internal/render/validate
	bin/slipway test -f examples/fleet --update

clean: ## Delete what was built
	rm -rf bin dist
