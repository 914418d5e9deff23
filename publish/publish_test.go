package publish_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/publish"
)

// This publishes a package that `render --name ... --state ... --out out` wrote, and changes AWS to match.
func ExamplePackage() {
	p, err := addons.Read(os.DirFS("out/prod.example.com"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := publish.Package(context.Background(), p, publish.Options{UpdateAWS: true, Log: os.Stderr})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("changed:", result.Changed)
}

func TestPackage(t *testing.T) {
	s := statetest.New(t)
	s.UpdateCluster("1.36.2")
	withPool := s.Render("{}")
	delete(s.Groups, "workers")
	s.UpdateCluster("1.36.2")
	withoutPool, folder := s.Render("{}"), t.TempDir()

	for _, step := range []struct {
		name             string
		p                *addons.Package
		options          publish.Options
		changed, refused bool
	}{
		{"a dry run", withPool, publish.Options{DryRun: true}, true, false},
		{"the first call", withPool, publish.Options{}, true, false},
		{"the same again", withPool, publish.Options{}, false, false},
		{"a pool goes", withoutPool, publish.Options{}, false, true},
		{"a pool may go", withoutPool, publish.Options{AllowPoolDeletion: true}, true, false},
		{"no package", nil, publish.Options{}, false, true},
	} {
		step.options.Folder = folder
		result, err := publish.Package(t.Context(), step.p, step.options)
		if result.Changed != step.changed || (err != nil) != step.refused {
			t.Errorf("%s: got %+v and %v", step.name, result, err)
		}
	}
}
