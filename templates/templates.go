// Package templates holds the templates of the manifests, the IAM policies, the cloud tasks and the Terraform module.
// What they are called and what they are given is internal to the generator.
package templates

import "embed"

// FS holds the templates. Each of those for YAML makes one object.
//
//go:embed */*.tmpl
var FS embed.FS
