package cloud_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kops-karpenter/kops-karpenter/internal/cloud/cloudtest"
)

func TestTheManualListsExactlyTheCallsThatWeMake(t *testing.T) {
	const services = "autoscaling|ec2|eventbridge|events|iam|kms|sqs|ssm|sts"
	request := regexp.MustCompile(`\b(?:aws)?(` + services + `)\.(\w+)Input\{`)
	root, called := os.DirFS("../.."), sets.New[string]()
	err := fs.WalkDir(root, "internal", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "test/") {
			return err
		}
		for _, match := range request.FindAllStringSubmatch(string(cloudtest.Must(fs.ReadFile(root, name))), -1) {
			called.Insert(strings.Replace(match[1], "eventbridge", "events", 1) + ":" + match[2])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	manual := string(cloudtest.Must(fs.ReadFile(root, "docs/permissions.md")))
	listed := sets.New(regexp.MustCompile(`\b(`+services+`):[A-Z]\w+`).FindAllString(manual, -1)...)
	if missing := called.Difference(listed); len(missing) > 0 {
		t.Errorf("add to docs/permissions.md: %v", sets.List(missing))
	}
	if unused := listed.Difference(called); len(unused) > 0 {
		t.Errorf("remove from docs/permissions.md: %v", sets.List(unused))
	}
}
