export GOTOOLCHAIN := go1.27.3

# Tests reach loopback only, with made-up credentials.
TEST_ENV := AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true

.PHONY: build test golden generate lint e2e bench dist

build:
	go build -o bin/ ./cmd/kops-karpenter

test:
	$(TEST_ENV) go test ./...
