package store

import (
	"cmp"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/api"
)

// originFile stands beside a package that `render` has made from the state store. It is no part of the package.
const originFile = ".rendered-from.yaml"

// NoRevision is the origin of a package that was rendered while nothing was published.
const NoRevision = "none"

type originDocument struct {
	metav1.TypeMeta
	// Revision is that of the package, and From the one that was in force when it was rendered.
	Revision string `json:"revision"`
	From     string `json:"from"`
}

// WriteOrigin notes, in the folder of a package, the published package that it was rendered from, which may be nil.
func WriteOrigin(dir string, p, published *addons.Package) (err error) {
	origin := originDocument{TypeMeta: metav1.TypeMeta{APIVersion: api.Version, Kind: "Origin"}, From: NoRevision}
	if origin.Revision, err = RevisionOf(p); err == nil && published != nil {
		origin.From, err = RevisionOf(published)
	}
	data, marshalErr := yaml.Marshal(origin)
	if err := cmp.Or(err, marshalErr); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, originFile), data, 0o644)
}

// Origin returns the revision that was in force when the package in a folder was rendered, or "" if the folder does not say.
func Origin(dir string, p *addons.Package) string {
	var origin originDocument
	data, _ := os.ReadFile(filepath.Join(dir, originFile)) // a package from files, or from another release, has none
	if revision, _ := RevisionOf(p); yaml.Unmarshal(data, &origin) != nil || origin.Revision != revision {
		return ""
	}
	return origin.From
}
