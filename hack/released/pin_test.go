//go:build pin

package released

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
)

var (
	pinDir      = flag.String("pin", "", "write a release's pins to this folder; pin.sh sets it")
	pinCheckout = flag.String("checkout", "", "the release's source, with its program in bin/")
)

// commandLines are run in order, beside the files of openForStatuses. Between them they have each status of each command.
const commandLines = `version
--help
completion bash
no-such-command
render --no-such-flag
render -f broken.yaml --out out
render -f no-such-file.yaml --out out
render -f cluster.yaml --out out --strict
render -f cluster.yaml --out assumed
render -f cluster.yaml --out assumed --check
render -f cluster.yaml --out assumed --check --interruption
render -f cluster.yaml -f addon.yaml -f package/facts.yaml --out no-pool
diff package package --exit-code
diff package no-pool/pinned.example.com
diff package no-pool/pinned.example.com --exit-code
diff package no-pool/pinned.example.com --fail-on deletes-nodes -o json
diff package no-such-folder
publish assumed/pinned.example.com --yes
publish no-pool/pinned.example.com --yes
publish package
update --interruption=false
update --interruption=false --exit-code
update --exit-code --yes
update -f addon.yaml --yes
update -f package/facts.yaml
update --name other.example.com
doctor
doctor node i-0123456789abcdef0
update --interruption=false --yes
doctor
delete --yes
delete --cloudonly
delete --cloudonly --yes
`

// TestPin writes the pins of a release. pin.sh runs it.
func TestPin(t *testing.T) {
	program, release := filepath.Join(*pinCheckout, "bin", "kops-karpenter"), Release{os.DirFS(*pinDir)}
	save := func(name string, content []byte) {
		check(t, os.WriteFile(filepath.Join(*pinDir, name), content, 0o644))
	}
	save(apiFile, declarations(t, *pinCheckout))

	for name, story := range stories {
		w := newWorld(t, program, release)
		story.tell(w)
		files := w.store.all()
		maps.DeleteFunc(files, func(key, _ string) bool { return key != additionalFile && !strings.HasPrefix(key, publishedDir) })
		calls, err := yaml.Marshal(w.account.Writes())
		check(t, err)
		files[awsFile] = string(calls)
		save(name+".txtar", release.pack(t, files))
	}

	w := release.openStore(t, program, "extend-channel")
	w.expect(0, "render --out out")
	save("package.txtar", release.pack(t, w.folder("out/"+clusterName)))

	w = release.openForStatuses(t, program)
	var statuses []byte
	for line := range strings.Lines(commandLines) {
		status, _ := w.run(line)
		statuses = fmt.Appendf(statuses, "%d %s", status, line)
	}
	save(statusesFile, statuses)

	// What a release does not do itself is no promise.
	release.Check(t, program)
}

func (s story) tell(w *world) {
	w.cluster = s.cluster
	w.store.put(additionalFile, usersObject)
	if s.cluster.Extend {
		w.setKopsRole(true)
	}
	w.updateCluster()
	w.writeConfig(s.config)
	w.expect(0, "update -f addon.yaml --yes")
	w.updateCluster()

	switch s.ending {
	case retiring:
		w.expect(0, "update --interruption=false --yes")
	case handingOver:
		const spec = clusterName + "/config"
		w.store.put(spec, strings.Replace(w.store.all()[spec], "karpenter: {enabled: true}", "karpenter: {enabled: false}", 1))
		w.expect(0, "update --yes")
		w.cluster = s.lastCluster()
		w.setKopsRole(false)
		w.updateCluster()
	}
}

func (r Release) pack(t *testing.T, files map[string]string) []byte {
	archive := &txtar.Archive{Comment: []byte(digest(files))}
	takeOut, _ := r.crdReplacers(t)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := takeOut.Replace(files[name])
		if strings.Contains(content, "openAPIV3Schema") {
			t.Fatalf("%s has a CRD that %s does not list", name, crdsFile)
		}
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(content)})
	}
	return txtar.Format(archive)
}

// setKopsRole makes kops's Karpenter role, or deletes it with all its policies, as kops does.
func (w *world) setKopsRole(exists bool) {
	do := func(operation string, input map[string]any) {
		input["RoleName"] = kopsRole
		_, err := w.account.Do(cloudtest.Call{Operation: operation, Input: cloudtest.Must(json.Marshal(input))})
		check(w.t, err)
	}
	if exists {
		do("CreateRole", map[string]any{
			"AssumeRolePolicyDocument": cloudtest.OpenTrust,
			"Tags":                     []map[string]string{{"Key": "kubernetes.io/cluster/" + clusterName, "Value": "owned"}},
		})
		do("PutRolePolicy", map[string]any{"PolicyName": kopsRole, "PolicyDocument": cloudtest.OpenPolicy})
		return
	}
	for _, policy := range w.inlinePolicies(kopsRole) {
		do("DeleteRolePolicy", map[string]any{"PolicyName": policy})
	}
	do("DeleteRole", map[string]any{})
}
