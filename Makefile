GO    ?= go
BIN   := bin
BUILD := CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=auto -ldflags='-s -w -funcalign=4'
# Without inlining the installer is 4% smaller. Its time goes to the kernel and to assembly.
BUILD_INSTALLER := $(BUILD) -gcflags=all=-l -o $(BIN)/ ./cmd/nvcf-trust-bundle-install
MODULES := . internal/integration internal/e2e

# For make image: buildah, podman and docker all take these arguments.
BUILDER ?= buildah
TARGET  ?=
IMAGE   ?= nvcf-trust-bundle-install

.PHONY: build run test lint integration e2e bench dist image help

build: ## Build both programs into bin/
	$(BUILD_INSTALLER)
	$(BUILD) -o $(BIN)/ ./cmd/trustctl

run: ## Merge this machine's roots with a sample private CA, into out/
	@$(BUILD_INSTALLER)
	bin/nvcf-trust-bundle-install --trust-bundle testdata/router-ca.pem --output-bundle out/ca-certificates.crt \
		--expected-fingerprint sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e

test: ## Run the tests that need only Go (TESTFLAGS=-race for the race detector)
	$(GO) test $(TESTFLAGS) ./...

lint: ## Run go vet and golangci-lint on every module
	for os in darwin windows; do GOOS=$$os $(GO) vet ./... || exit; done
	for module in $(MODULES); do (cd $$module && $(GO) vet ./... && $(GO) mod tidy -diff && golangci-lint run) || exit; done

integration: ## Test the policy, the chart, the audit, the docs and earlier releases (needs helm and git history)
	$(GO) -C internal/integration test -count=1 $(TESTFLAGS) ./...

e2e: ## Test with real clients, images and a Kubernetes node (root; see .ci/install-tools)
	$(GO) mod download
	$(GO) -C internal/e2e mod download
	$(GO) -C internal/e2e test -count=1 -timeout=35m $(TESTFLAGS) ./...

bench: ## Measure speed, memory and size beside the alternatives (needs what e2e needs)
	$(GO) mod download
	$(GO) -C internal/e2e mod download
	$(GO) -C internal/e2e test -run='^$$' -bench=. -benchtime=1x -timeout=35m $(TESTFLAGS) .

DIST ?= dist
dist: ## Build reproducible archives and SHA256SUMS into dist/
	$(GO) run ./internal/dist $(DIST)

image: ## Build an image: TARGET=installer, worker-init or trustctl; IMAGE=name; BUILDFLAGS=...
	$(BUILDER) build -f Containerfile $(if $(TARGET),--target $(TARGET)) -t $(IMAGE) \
		--build-arg BUILDPLATFORM=linux/$(shell $(GO) env GOHOSTARCH) \
		--build-arg REVISION=$(shell git rev-parse HEAD 2>/dev/null) $(BUILDFLAGS) .

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "%-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
