package store_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kops/pkg/kubemanifest"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/statetest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

const (
	additionalFile = "clusteraddons/default"
	ourObject      = "kind: ConfigMap\nmetadata:\n  name: ours\n  labels:\n    app.kubernetes.io/managed-by: kops-karpenter\n"
)

// asShipped returns the objects that a control plane gets from the file, by kops's own code.
func asShipped(file string) []map[string]any {
	text := cloudtest.Must(cloudtest.Must(kubemanifest.LoadObjectsFrom([]byte(file))).ToYAML())
	objects := []map[string]any{}
	for _, object := range cloudtest.Must(kubemanifest.LoadObjectsFrom(bytes.TrimSpace(text))) {
		objects = append(objects, object.ToUnstructured().Object)
	}
	return objects
}

func storeObjects(t *testing.T, s *statetest.Store, objects string) {
	t.Helper()
	additional, err := s.Open().Additional(t.Context())
	if err == nil {
		err = additional.Store(t.Context(), cloudtest.Must(kube.Parse([]byte(objects))))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestOtherObjectsComeThroughUnchanged(t *testing.T) {
	for name, theirs := range map[string]string{
		"none":                   "",
		"comments and spacing":   "# ours, not theirs\nkind:    A # why\n\n\n---\n\n# only a comment\n---\nkind: B\n",
		"no final newline":       "kind: A",
		"a final block scalar":   "kind: A\ntext: |\n  line\n",
		"separators at the ends": "---\nkind: A\n---\n",
		"Windows line endings":   "kind: A\r\n---\r\nkind: B\r\n",
		"our label as text":      "kind: A\ntext: |\n  app.kubernetes.io/managed-by: kops-karpenter\n  ---\n  more\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := statetest.New(t)
			s.Save()
			s.Write(additionalFile, theirs)

			storeObjects(t, s, ourObject+"text: |\n  kept\n---\n"+ourObject)
			shipped := asShipped(s.Read(additionalFile))
			if diff := cmp.Diff(asShipped(theirs), shipped[2:]); diff != "" || shipped[0]["text"] != "kept\n" {
				t.Errorf("ours is %q, and theirs (-want +got):\n%s", shipped[0]["text"], diff)
			}
			storeObjects(t, s, ourObject)
			storeObjects(t, s, "")
			if got := s.Read(additionalFile); got != theirs {
				t.Errorf("got %q, want %q", got, theirs)
			}
		})
	}
}

func TestOursAreFoundWhereverTheyAre(t *testing.T) {
	s := statetest.New(t)
	s.Save()
	s.Write(additionalFile, "kind: A\n\n---\n"+ourObject+"---\nkind: B\n\n---\n"+ourObject)
	storeObjects(t, s, "")
	if got, want := s.Read(additionalFile), "kind: A\n\n---\nkind: B\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnObjectStuckToOursIsNotLost(t *testing.T) {
	s := statetest.New(t)
	s.Save()
	s.Write(additionalFile, ourObject+"--- # mine\nkind: A\n")
	if _, err := s.Open().Additional(t.Context()); err == nil || !strings.Contains(err.Error(), "takes these objects for one") {
		t.Errorf("got %v", err)
	}
}

func TestAManifestThatKopsHasDroppedIsNotShipped(t *testing.T) {
	s := statetest.New(t)
	for want, file := range []string{"", ourObject} {
		s.Write(additionalFile, ourObject)
		s.UpdateCluster("1.36.2")
		s.Write(additionalFile, file)
		s.UpdateCluster("1.36.2")
		if got := cloudtest.Must(store.OursIn(cloudtest.Must(s.Open().BootstrapAddon(t.Context(), store.AdditionalAddon)))); len(got) != want {
			t.Errorf("got %d objects, want %d", len(got), want)
		}
	}
}
