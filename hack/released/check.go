package released

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

const statusesFile = "exit-statuses.txt"

// Check runs a kops-karpenter program, as a user would, on all that the release has written.
func (r Release) Check(t *testing.T, program string) {
	t.Run("exit statuses", func(t *testing.T) {
		w := r.openForStatuses(t, program)
		for line := range strings.Lines(string(r.Read(t, statusesFile))) {
			status, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			if got, output := w.run(command); strconv.Itoa(got) != status {
				t.Errorf("kops-karpenter %s: the exit status is %d, and was %s in the release:\n%s", command, got, status, output)
			}
		}
	})
	t.Run("package", func(t *testing.T) { r.openForStatuses(t, program).checkPackage() })
	for name, story := range stories {
		t.Run(name+"/update", func(t *testing.T) { r.openStore(t, program, name).checkUpdate(story.ending) })
		t.Run(name+"/delete", func(t *testing.T) { r.openStore(t, program, name).checkDelete() })
	}
}

// openForStatuses returns the store from which the fixture "package" was rendered, with that package and its spec in files.
func (r Release) openForStatuses(t *testing.T, program string) *world {
	w := r.openStore(t, program, "extend-channel")
	for name, content := range r.unpack(t, "package") {
		w.write("package/"+name, content)
	}
	stored := under(clusterName+"/", w.store.all())
	w.write("cluster.yaml", stored["config"]+"---\n"+stored["instancegroup/control-plane"]+"---\n"+stored["instancegroup/workers"])
	w.write("broken.yaml", "kind: [")
	w.writeConfig("  interruption: {enabled: true}\n")
	return w
}

func (w *world) checkPackage() {
	const inputs = "-f cluster.yaml -f package/config.yaml -f package/facts.yaml"
	released := w.folder("package")
	w.expect(0, "render "+inputs+" --out offline")
	rendered := w.folder("offline/" + clusterName)
	w.equal("the facts that had to be assumed", nil, parse(w.t, rendered["package.yaml"])["assumedFacts"])
	w.equal("the config", parse(w.t, released["config.yaml"]), parse(w.t, rendered["config.yaml"]))
	w.equal("Karpenter's hashes", hashes(w.t, "", released), hashes(w.t, "", rendered))
	w.expect(0, "diff package offline/"+clusterName+" --fail-on deletes-nodes,replaces-nodes")

	w.expect(0, "publish package --to s3://state/copy/kops-karpenter --yes")
	w.equal("the copy", released, w.inForce("copy/kops-karpenter/"))
	w.expect(0, "publish package --yes")
	w.equal("the published package", released, w.inForce(publishedDir))

	// A release replaces only files that it knows to be a package's.
	check(w.t, os.CopyFS(filepath.Join(w.dir, "old", clusterName), os.DirFS(filepath.Join(w.dir, "package"))))
	w.expect(0, "render "+inputs+" --out old")
	w.equal("the package written over the released one", rendered, w.folder("old/"+clusterName))
}

func (w *world) checkUpdate(end ending) {
	if end == retiring {
		w.setRetirementAge(0)
	}
	released, store, resources, writes := w.inForce(publishedDir), w.store.all(), w.resources(), len(w.account.Writes())
	nodes := w.deliveredHashes()
	w.expect(0, "render --out live")
	w.expect(0, "diff "+publishedURL+" live/"+clusterName+" --fail-on deletes-nodes,replaces-nodes")
	w.expect(0, "update")
	w.equal("the state store after a preview", store, w.store.all())
	w.equal("the writes to AWS after a preview", writes, len(w.account.Writes()))

	update := func(flags string) {
		w.t.Helper()
		w.expect(0, "update --yes "+flags)
		w.updateCluster()
		w.equal("Karpenter's hashes", nodes, w.deliveredHashes())
		w.equal("the AWS resources that have gone", []string(nil), missing(resources, w.resources()))
		w.equal("the user's own additional object", true, strings.HasSuffix(w.store.all()[additionalFile], usersObject))
	}
	update("")
	config := parse(w.t, released["config.yaml"])
	stored := parse(w.t, w.inForce(publishedDir)["config.yaml"])
	// A pool of ours turns interruption handling on, and the config records that, unless it had decided.
	if spec := config["spec"].(map[string]any); spec["interruption"] == nil && kube.Lookup(stored, "spec", "interruption") != nil {
		spec["interruption"] = map[string]any{"enabled": true}
	}
	w.equal("the stored config", config, stored)

	// This change touches no node, and makes the program publish even if it renders as the release did.
	config["spec"].(map[string]any)["controller"] = map[string]any{"env": []any{map[string]any{"name": "GOGC", "value": "70"}}}
	changed, err := yaml.Marshal(config)
	check(w.t, err)
	w.write("changed.yaml", string(changed))
	update("-f changed.yaml")
	w.equal("the stored config", config, parse(w.t, w.inForce(publishedDir)["config.yaml"]))

	switch end {
	case settled:
		w.expect(0, "update --exit-code")
	case handingOver:
		// Only the cluster's API can end it.
		_, pending := w.store.all()[publishedDir+"handover.yaml"]
		w.equal("whether the handover is pending", true, pending)
		w.expect(2, "update --exit-code")
	case retiring:
		w.expect(2, "update --exit-code")
		// The run takes the time from the file that the release wrote. Time is evidence only with --cloudonly, which e7b125d lacks.
		w.store.put(publishedDir+"retirement.yaml", store[publishedDir+"retirement.yaml"])
		w.setRetirementAge(24 * time.Hour)
		if _, help := w.run("update --help"); strings.Contains(help, "--cloudonly") {
			w.expect(0, "update --cloudonly --yes")
		} else {
			w.expect(0, "update --yes")
		}
		for _, name := range w.resources() {
			if kind, _, _ := strings.Cut(name, " "); kind == "queue" || kind == "rule" {
				w.t.Errorf("the %s was not deleted", name)
			}
		}
		w.expect(0, "update --exit-code")
	}
}

var sinceLine = regexp.MustCompile(`(?m)^(since|undeliveredSince): .*$`)

// setRetirementAge keeps the test from depending on when the fixture was written.
func (w *world) setRetirementAge(age time.Duration) {
	w.t.Helper()
	const file = publishedDir + "retirement.yaml"
	note := w.store.all()[file]
	if !sinceLine.MatchString(note) {
		w.t.Fatalf("%s has no time:\n%s", file, note)
	}
	w.store.put(file, sinceLine.ReplaceAllString(note, fmt.Sprintf("$1: %q", time.Now().Add(-age).UTC().Format(time.RFC3339))))
}

func (w *world) checkDelete() {
	const remove = "delete --cloudonly --allow-pool-deletion --yes"
	if !w.cluster.Channel {
		resources := w.resources()
		w.expect(1, remove)
		w.equal("the AWS resources while kops still ships our objects", resources, w.resources())
		w.updateCluster()
	}
	w.expect(0, remove)

	var ofKops []string
	if w.cluster.Extend {
		ofKops = []string{"inline policy " + kopsRole + " of " + kopsRole, "role " + kopsRole}
	}
	w.equal("the AWS resources", ofKops, w.resources())
	store := w.store.all()
	w.equal("the published files", []string{"channel.yaml"}, slices.Sorted(maps.Keys(under(publishedDir, store))))
	var channel struct{ Spec struct{ Addons []any } }
	check(w.t, yaml.Unmarshal([]byte(store[publishedDir+"channel.yaml"]), &channel))
	w.equal("the number of addons in the channel", 0, len(channel.Spec.Addons))
	w.equal("the additional objects", usersObject, store[additionalFile])
}

// inForce returns the files of the package that is published in a folder of the store.
func (w *world) inForce(dir string) map[string]string {
	w.t.Helper()
	var channel struct {
		Metadata struct{ Annotations map[string]string }
	}
	store := w.store.all()
	check(w.t, yaml.Unmarshal([]byte(store[dir+"channel.yaml"]), &channel))
	files := under(dir+"revisions/"+channel.Metadata.Annotations["kops-karpenter/revision"]+"/", store)
	if len(files) == 0 {
		w.t.Fatalf("no package is published in %s", dir)
	}
	return files
}

// folder returns the files below a folder of the working folder.
func (w *world) folder(name string) map[string]string {
	w.t.Helper()
	files, root := map[string]string{}, os.DirFS(filepath.Join(w.dir, name))
	check(w.t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func (w *world) equal(what string, want, got any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func parse(t *testing.T, document string) (fields map[string]any) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(document), &fields))
	return fields
}

// missing returns the names that before has and after lacks.
func missing(before, after []string) (gone []string) {
	for _, name := range before {
		if !slices.Contains(after, name) {
			gone = append(gone, name)
		}
	}
	return gone
}
