export GOTOOLCHAIN := go1.27.3

# Tests reach loopback only, with made-up credentials.
TEST_ENV := AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true
TOOL := hack/install-tools.sh

.PHONY: build test golden generate lint e2e bench dist

build:
	go build -o bin/ ./cmd/kops-karpenter

test:
	$(TEST_ENV) go test ./...

golden:
	$(TEST_ENV) go test ./golden -update

e2e:
	$(TOOL) python kops-1.36 kops-1.37 karpenter >/dev/null
	$(TEST_ENV) go test -tags e2e -p 1 -count=1 -timeout 90m $(E2E_FLAGS) ./hack/e2e/...

lint:
	go vet -tags e2e ./...
	tool=$$($(TOOL) golangci-lint) && "$$tool" run
	tool=$$($(TOOL) ruff) && "$$tool" check --no-cache hack && "$$tool" format --no-cache --check hack
	tool=$$($(TOOL) mypy) && "$$tool" --strict --cache-dir bin/mypy hack
ifneq ($(wildcard .github/workflows/*),)
	tool=$$($(TOOL) actionlint) && "$$tool"
endif
