// Package released holds what each release promised, and checks that this checkout keeps the promises.
//
// A folder of pins/ is named for a released commit, and all that it holds was written by that commit.
// pin.sh writes one; see docs/releases.md.
package released

import (
	"embed"
	"io/fs"
	"testing"
)

//go:embed pins
var pins embed.FS

// A Release is the folder of one released commit.
type Release struct{ fs.FS }

// Each runs a subtest for each release.
func Each(t *testing.T, test func(*testing.T, Release)) {
	folders, err := pins.ReadDir("pins")
	check(t, err)
	for _, folder := range folders {
		files, err := fs.Sub(pins, "pins/"+folder.Name())
		check(t, err)
		t.Run(folder.Name(), func(t *testing.T) { test(t, Release{files}) })
	}
}

// Read returns one of the release's files.
func (r Release) Read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(r, name)
	check(t, err)
	return data
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
