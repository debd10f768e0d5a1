GO    ?= go
BIN   := bin
BUILD := CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=auto -ldflags='-s -w'
MODULES := . internal/test/integration internal/test/e2e

# For make image: buildah, podman and docker all take these arguments.
BUILDER ?= buildah
TARGET  ?=
IMAGE   ?= nvcf-trust-bundle-install

# For make images and make publish. The tag is the one that the chart asks for.
REGISTRY  ?= registry.example
TAG       ?= $(shell awk -F '"' '/^appVersion:/ {print $$2}' charts/trustbundle-injector/Chart.yaml)
PLATFORMS ?= linux/amd64 linux/arm64

# Programs that Go builds from internal/release/tools/go.mod.
BUILD_TOOL := CGO_ENABLED=0 $(GO) -C internal/release/tools build -trimpath -buildvcs=false -o $(abspath $(BIN))/tools/

.PHONY: build run test lint vuln integration e2e bench dist image images publish help

build: ## Build both programs into bin/
	$(BUILD) -o $(BIN)/ ./cmd/...

run: ## Merge this machine's roots with a sample private CA, into out/
	@$(BUILD) -o $(BIN)/ ./cmd/nvcf-trust-bundle-install
	bin/nvcf-trust-bundle-install --trust-bundle testdata/router-ca.pem --output-bundle out/ca-certificates.crt \
		--expected-fingerprint sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e

test: ## Run the tests that need only Go (TESTFLAGS=-race for the race detector)
	$(GO) test $(TESTFLAGS) ./...

lint: ## Run go vet and golangci-lint on every module, and actionlint on the workflows
	for os in darwin windows; do GOOS=$$os $(GO) vet ./... || exit; done
	for module in $(MODULES); do (cd $$module && $(GO) vet ./... && $(GO) mod tidy -diff && golangci-lint run) || exit; done
	actionlint .github/workflows/*.yml

vuln: ## Look for known vulnerabilities with govulncheck (needs its database)
	$(BUILD_TOOL) golang.org/x/vuln/cmd/govulncheck
	$(BIN)/tools/govulncheck ./...

integration: ## Test the policy, the chart, the audit, the docs and earlier releases (needs helm and git history)
	$(GO) -C internal/test/integration test -count=1 $(TESTFLAGS) ./...

e2e: ## Test with real clients, images and a Kubernetes node (root; see .ci/install-tools)
	$(GO) mod download
	$(GO) -C internal/test/e2e mod download
	$(BUILD_TOOL) github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod
	$(GO) -C internal/test/e2e test -count=1 -timeout=45m $(TESTFLAGS) .

bench: ## Measure speed, memory and size beside the alternatives (needs what e2e needs)
	$(GO) mod download
	$(GO) -C internal/test/e2e mod download
	$(GO) -C internal/test/e2e test -run='^$$' -bench=. -benchtime=1x -timeout=60m $(TESTFLAGS) .

DIST ?= dist
dist: ## Build reproducible archives, SBOMs and SHA256SUMS into dist/; RELEASE=tag checks the versions
	$(BUILD_TOOL) github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod
	CGO_ENABLED=0 $(GO) run -trimpath ./internal/release/dist $(DIST) $(BIN)/tools/cyclonedx-gomod '$(RELEASE)'

image: ## Build an image: TARGET=installer, worker-init or trustctl; IMAGE=name; BUILDFLAGS=...
	$(BUILDER) build -f Containerfile $(if $(TARGET),--target $(TARGET)) -t $(IMAGE) \
		--build-arg BUILDPLATFORM=linux/$(shell $(GO) env GOHOSTARCH) \
		--build-arg REVISION=$(shell git rev-parse HEAD 2>/dev/null) $(BUILDFLAGS) .

images: ## Build both images for each of PLATFORMS with buildah, as REGISTRY/NAME:TAG
	for name in installer trustctl; do \
		list=$(REGISTRY)/$$name:$(TAG); \
		buildah manifest rm $$list >/dev/null 2>&1; \
		buildah manifest create $$list || exit; \
		for platform in $(PLATFORMS); do \
			$(MAKE) image BUILDER=buildah TARGET=$$name IMAGE=$$list-$${platform#*/} \
				BUILDFLAGS="--platform=$$platform --manifest=$$list $(BUILDFLAGS)" || exit; \
		done; \
	done

publish: ## After dist and images: push the images and the chart to REGISTRY, and sign all with cosign
	for name in installer trustctl; do \
		buildah manifest push --all --digestfile=$(DIST)/$$name.digest $(REGISTRY)/$$name:$(TAG) docker://$(REGISTRY)/$$name:$(TAG) && \
		cosign sign --yes $(REGISTRY)/$$name@$$(cat $(DIST)/$$name.digest) || exit; \
	done
	helm push $(DIST)/trustbundle-injector-*.tgz oci://$(REGISTRY)/charts 2>&1 | \
		awk '{print >"/dev/stderr"} /^Digest:/ {print $$2; pushed = 1} END {exit !pushed}' >$(DIST)/chart.digest
	cosign sign --yes $(REGISTRY)/charts/trustbundle-injector@$$(cat $(DIST)/chart.digest)
	cosign sign-blob --yes --bundle=$(DIST)/SHA256SUMS.sigstore.json $(DIST)/SHA256SUMS

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "%-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
