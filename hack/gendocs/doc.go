// Package gendocs generates the config's JSON Schema and its reference page from the types.
// Its tests check that the files under docs/ are current, and rewrite them for `make generate`.
package gendocs
