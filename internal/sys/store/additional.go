package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

const additionalFile = "clusteraddons/default"

// separator is where kops cuts the file. The newline before the dashes belongs to no document.
const separator = "\n---\n"

var separators = regexp.MustCompile(`\r?\n---\r?\n`)

// Additional is kops's file of additional objects, which we share with its other users.
// Ours are told by their label, so they are found again after another program has rewritten the file.
type Additional struct {
	Ours, Others []*unstructured.Unstructured

	path vfs.Path
	// raw is the file as it was read, and rest is the same without our documents.
	raw, rest []byte
}

// Additional reads the file, which need not exist.
func (c *Cluster) Additional(ctx context.Context) (*Additional, error) {
	path := c.dir.Join(additionalFile)
	data, err := ReadIfExists(ctx, path)
	if err != nil {
		return nil, err
	}
	a, err := parseAdditional(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Path(), err)
	}
	a.path = path
	return a, nil
}

func parseAdditional(data []byte) (*Additional, error) {
	a := &Additional{raw: data}
	var start int
	var pending []byte // the separator after the last document that was kept
	for _, cut := range append(separators.FindAllIndex(data, -1), []int{len(data), len(data)}) {
		doc := data[start:cut[0]]
		ours, err := a.sort(doc)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:start], []byte("\n")), err)
		}
		if !ours {
			a.rest = append(append(a.rest, pending...), doc...)
			pending = data[cut[0]:cut[1]]
		}
		start = cut[1]
	}
	return a, nil
}

// sort adds the objects of a document to Ours or Others, and reports which.
func (a *Additional) sort(doc []byte) (ours bool, err error) {
	objects, err := kube.Parse(doc)
	if err != nil && bytes.Contains(doc, []byte(names.ManagedByLabel+": "+names.Manager)) {
		return false, err
	}
	if !slices.ContainsFunc(objects, kube.IsOurs) {
		a.Others = append(a.Others, objects...) // what we cannot parse is for kops to judge
		return false, nil
	}
	if len(objects) > 1 {
		return false, errors.New("kops takes these objects for one; part them with a line of `---` and nothing else")
	}
	a.Ours = append(a.Ours, objects...)
	return true, nil
}

// Marked returns objects as Store writes them. The CRDs of a package are as their makers publish them, without our label.
func Marked(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	marked := slices.Clone(objects)
	for i, object := range marked {
		if !kube.IsOurs(object) {
			marked[i] = object.DeepCopy()
			marked[i].SetLabels(labels.Merge(object.GetLabels(), labels.Set{names.ManagedByLabel: names.Manager}))
		}
	}
	return marked
}

// URL is the file's location.
func (a *Additional) URL() string { return a.path.Path() }

// Store makes objects our part of the file, and keeps the rest byte for byte.
// Ours go first: kops trims the end of what it ships, so the last object must stay the last.
func (a *Additional) Store(ctx context.Context, objects []*unstructured.Unstructured) error {
	var docs [][]byte
	for _, object := range Marked(objects) {
		doc, err := kube.Marshal(object)
		if err != nil {
			return err
		}
		docs = append(docs, doc)
	}
	if len(a.rest) > 0 {
		docs = append(docs, a.rest)
	}
	var data []byte
	if len(docs) > 0 {
		data = bytes.Join(docs, []byte(separator))
	}
	if bytes.Equal(data, a.raw) {
		return nil
	}
	err := replace(ctx, a.path, a.raw, data)
	if errors.Is(err, errMayNotDelete) {
		data = []byte{} // To kops, an empty file is as good as none.
		err = replace(ctx, a.path, a.raw, data)
	}
	if err != nil {
		return err
	}
	a.raw, a.Ours = data, objects
	return nil
}
