//go:build pins

// Package hack is never built. Its import keeps a requirement in go.mod that `go mod tidy` would drop.
package hack

// The version that kops names is not to be had everywhere, which breaks `go list -m all` and `go doc`.
import _ "github.com/linode/linodego/v2"
