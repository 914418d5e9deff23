package modcache

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A Release is one release of Karpenter that the tests read. A go.mod can require only one, so the others are pinned here.
type Release struct {
	Version string
	// The hashes of the two modules, as in a go.sum. The release that go.mod requires has none.
	providerSum, coreSum string
}

// Releases has one release of each minor version that controller.version can name, oldest first.
var Releases = []Release{
	{"1.9.0", "h1:JER51ivJqzz4FeAuRpA5ozEUEmJhHpyqHQlscJW7M14=", "h1:95p6+9AaZ/eYD3hLPyvBDBquC3v8m09T2u/pB/3Qrqs="},
	{"1.10.0", "h1:rSWjJOEjtz3VsSljyo1Kjq4R311AuroMLgI6nNAk9gs=", "h1:F8cupDXyn5c7TQDgTSj86nPmUJxFaV0wxu5HIdp+TJc="},
	{"1.11.0", "h1:v1z5F/hwUVUuRRYqw3a3ICSYcLnsFwpXy0KujNwYUXw=", "h1:qDUUVzRSXW70vpV18HHDXVYguEPTgh2ihskfpU1swgc="},
	{"1.12.0", "h1:i85sVPjpZ0kfUCGZEbg5h1c5FF4M7UrdsQIKYwZHIJA=", "h1:SffONGtSqVfTiEBM55OZb5ZVEsBPaEcLuRLL8v98sPo="},
	{"1.13.0", "h1:NkFC6jM0JjnHMrIVCpmX0j5Gl2kGv9CV96oqvkExV4k=", "h1:7/ZergHciATEZ/hubSe9S2fB4iYWcRZqrWIItupUjVM="},
	{"1.14.0", "h1:QVQ947vQKzxM87aDbpZBtUnlVRVcU75c/RMlgVyX7nc=", "h1:+SXlqYNb9FIKRpDgPPRnphVmWbrWLw4tgzKezr372Mc="},
	{Version: "1.15.3"},
}

// ReleaseOf returns the one of Releases that has a version, such as 1.13.0.
func ReleaseOf(version string) (Release, error) {
	for _, release := range Releases {
		if release.Version == version {
			return release, nil
		}
	}
	return Release{}, fmt.Errorf("hack/modcache pins no Karpenter %s", version)
}

// Dir returns the folder of Provider or Karpenter at this release. Go downloads it if it is not in the module cache.
func (r Release) Dir(module string) (string, error) {
	sum := map[string]string{Provider: r.providerSum, Karpenter: r.coreSum}[module]
	if sum == "" {
		return Dir(module)
	}
	cmd := exec.Command("go", "mod", "download", "-json", module+"@v"+r.Version)
	cmd.Dir = os.TempDir() // outside our module, whose go.sum would gain a line
	out, runErr := cmd.Output()
	var found struct{ Dir, Sum, Error string }
	if err := json.Unmarshal(out, &found); err != nil || runErr != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, cmp.Or(runErr, err), found.Error)
	}
	if found.Sum != sum {
		return "", fmt.Errorf("%s@v%s has the hash %s, and is pinned to %s", module, r.Version, found.Sum, sum)
	}
	return found.Dir, nil
}

// Chart returns the folder of the Helm chart, which has values.yaml and templates.
func (r Release) Chart() (string, error) { return r.inProvider("charts/karpenter") }

// CRDs returns the folder of the CRDs. The chart's crds folder links to these files, and a module holds no links.
func (r Release) CRDs() (string, error) { return r.inProvider("pkg/apis/crds") }

func (r Release) inProvider(path string) (string, error) {
	dir, err := r.Dir(Provider)
	return filepath.Join(dir, path), err
}
