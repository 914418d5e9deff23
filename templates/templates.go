// Package templates holds the templates of the manifests, the IAM policies and the cloud tasks.
// What they are called and what they are given is internal to the generator.
package templates

import "embed"

// FS holds the templates. Each makes one object.
//
//go:embed */*.tmpl
var FS embed.FS
