export GOTOOLCHAIN := go1.27.3

# Tests reach loopback only, with made-up credentials.
TEST_ENV := AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true
TOOL := hack/install-tools.sh

.PHONY: build test golden generate lint e2e e2e-vm bench dist

build:
	go build -o bin/ ./cmd/kops-karpenter

# lint runs all of go vet. A part of it here would analyse every dependency a second time.
test:
	$(TEST_ENV) go test -vet=off -timeout 30m ./...

golden:
	$(TEST_ENV) go test -vet=off ./golden -update

# The references under docs/. A test fails when one is stale.
generate:
	go test -vet=off ./hack/gendocs ./cmd/kops-karpenter -run Reference -update

# A scenario spends much of its time waiting, so two packages run side by side. They find the lab's programs built.
e2e:
	$(TOOL) python kops-1.36 kops-1.37 karpenter karpenter-1.13 iam-simulate release-b7d3748 >/dev/null
	go build -ldflags='-s -w' -o bin/lab/ ./cmd/kops-karpenter ./hack/lab/sandbox
	$(TEST_ENV) go test -vet=off -tags e2e -p 2 -count=1 -timeout 90m $(E2E_FLAGS) ./hack/lab ./hack/e2e/...

# The scenarios with a real kubelet, in virtual machines.
e2e-vm:
	$(TOOL) python kops-1.37 karpenter containerd guest qemu-system-x86_64 socat xz resize2fs >/dev/null
	$(TEST_ENV) go test -vet=off -tags e2e,vm -count=1 -timeout 60m -v $(E2E_FLAGS) ./hack/e2e/vm

lint:
	go vet -tags e2e,vm ./...
	tool=$$($(TOOL) golangci-lint) && "$$tool" run
	tool=$$($(TOOL) ruff) && "$$tool" check --no-cache hack && "$$tool" format --no-cache --check hack
	tool=$$($(TOOL) mypy) && "$$tool" --strict --cache-dir bin/mypy hack
ifneq ($(wildcard .github/workflows/*),)
	tool=$$($(TOOL) actionlint) && "$$tool"
endif

bench:
	$(TOOL) helm kops-1.37 karpenter >/dev/null
	go run ./hack/bench
	$(TEST_ENV) go test -vet=off ./internal/judge/doctor -run '^$$' -bench 'Doctor|Status' -benchtime 3x -count 5
	$(TEST_ENV) go test -vet=off ./internal/judge/impact -run '^$$' -bench Impact -benchtime 3x -count 5

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
		go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/kops-karpenter-$$platform ./cmd/kops-karpenter; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) kops-karpenter-* >SHA256SUMS
