# Static builds, and one build cache for all that is below.
export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint
ARCH ?= $(shell go env GOARCH)
FUZZTIME ?= 30s

.PHONY: help build demo console test test-browser test-hosts lint lint-console fuzz bench image generate clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Write bin/slipway
	go build -o bin/slipway ./cmd/slipway

demo: build ## Run the example fleet on three local control planes, until Ctrl-C
	go build -o bin/demo ./test/demo
	@exec bin/demo

# -count=1, because Go's test cache does not see the program that test/e2e builds.
test: ## Run all tests, with real API servers and PostgreSQL
	go test -count=1 -timeout 30m ./...
	SLIPWAY_TEST_DATABASE=postgres go test -count=1 -timeout 30m ./internal/fleet ./internal/api

# Building and testing the program need no Node; working on the console does.
web/node_modules: web/package-lock.json
	cd web && npm ci --no-audit --no-fund && touch node_modules

console: web/node_modules ## Build web/ into internal/console/dist, which is committed
	cd web && npm run --silent build

lint-console: web/node_modules ## Run tsc, ESLint and Prettier, and check that the committed console is fresh
	cd web && npm run --silent lint && npm run --silent build -- --outDir ../bin/console --logLevel warn
	@diff -rq bin/console internal/console/dist || { echo 'The committed console is stale; run make console.'; exit 1; }

test-browser: build web/node_modules ## Drive the console in Chromium; RUN picks tests, and SCREENSHOTS names a folder for pictures
	go run ./test/browser --grep '$(RUN)'

# Outside make test, for its length. RUN names some of its tests.
test-hosts: export LAB ?= /var/cache/slipway/hosts
test-hosts: build ## Build, upgrade and destroy real clusters on hosts in namespaces; needs root
	test/hosts/lab/build.sh
	go test -c -tags hosts -o bin/hosts.test ./test/hosts
	bin/hosts.test -test.list '$(RUN)'
	cd test/hosts && lab/enter.sh ../../bin/hosts.test -test.v -test.timeout 90m -test.run '$(RUN)'

lint: ## Run golangci-lint and go vet
	$(GOLANGCI_LINT) run
	go vet -tags hosts ./...

fuzz: ## Fuzz the renderer and the document reader, each for FUZZTIME
	go test -run '^$$' -fuzz FuzzBody -fuzztime $(FUZZTIME) ./internal/engine
	go test -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) ./internal/document

bench: build web/node_modules ## Measure against the targets; ONLY=render, plan, flux, compose, agent, sqlite, postgres or console runs one part
	go run ./bench $(ONLY)

image: build ## Write the agent's image to bin/slipway-image.tar, with no Docker; ARCH=arm64 for Arm
	GOOS=linux GOARCH=$(ARCH) go build -trimpath -ldflags '-s -w' -o bin/slipway-linux-$(ARCH) ./cmd/slipway
	go run ./tools/image -program bin/slipway-linux-$(ARCH) -arch $(ARCH) -tag "slipway:$$(bin/slipway version | cut -d ' ' -f 2 | tr + -)"

generate: ## Rewrite the JSON Schema and the example's snapshot; make test fails if they are stale
	go run ./cmd/slipway schema > docs/slipway.schema.json
	go run ./tools/openapi > docs/openapi.json
	go run ./cmd/slipway test -f examples/fleet --update

clean: ## Delete what was built
	rm -rf bin
