//go:build e2e

package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// TestDiffForeseesWhatKopsDoes compares the verdict of diff, from files alone, with what stock kops then renders.
func TestDiffForeseesWhatKopsDoes(t *testing.T) {
	for _, mode := range []string{extend, standalone} {
		t.Run(mode, func(t *testing.T) {
			b := newBench(t, mode)
			inOtherMode := func(e edit) bool { return e.only != "" && e.only != mode }
			for _, e := range slices.DeleteFunc(slices.Clone(clusterEdits), inOtherMode) {
				before, groups := patched(t, b.cluster, e.both), map[string]object{"workers": b.group}
				b.judge(spec{before, groups}, spec{patched(t, before, e.patch), groups}, map[string]edit{"workers": e})
			}
			// kops tags each subnet for each group, and EC2 allows 50 tags.
			for batch := range slices.Chunk(slices.DeleteFunc(slices.Clone(groupEdits), inOtherMode), 26) {
				before, after, edits := map[string]object{}, map[string]object{}, map[string]edit{}
				for i, e := range batch {
					name := fmt.Sprint("group-", i)
					before[name] = patched(t, b.group, e.both)
					after[name], edits[name] = patched(t, before[name], e.patch), e
				}
				b.judge(spec{b.cluster, before}, spec{b.cluster, after}, edits)
			}

			t.Logf("%d edits touch nodes; of %d that do not, %d raise an alarm", b.harmful, b.harmless, b.falseAlarms)
			if b.harmful < 40 || b.harmless < 20 || 10*b.falseAlarms >= b.harmless {
				t.Error("want at least 40 edits that touch nodes and 20 that do not, and false alarms for under a tenth of those")
			}
		})
	}
}

type object = lab.Object

// A spec is a Cluster and the groups that become pools.
type spec struct {
	cluster object
	groups  map[string]object
}

// A rendering is what a spec comes to: the folder of its package, and the pools that the cluster would have.
type rendering struct {
	folder string
	pools  map[string]*pool
}

type pool struct {
	karpv1.NodePool
	class awsv1.EC2NodeClass
	// subnets are those that the class's selectors find.
	subnets []string
}

type bench struct {
	*lab.Lab
	t                            *testing.T
	mode                         string
	cluster, controlPlane, group object
	renderings                   map[string]rendering
	stored                       []string

	harmful, harmless, falseAlarms int
}

func newBench(t *testing.T, mode string) *bench {
	b := &bench{Lab: lab.New(t), t: t, mode: mode, renderings: map[string]rendering{}}
	b.StartAWS()
	// kops looks up the role of a group's own instance profile.
	client, own := iam.NewFromConfig(b.AWS), new("own")
	_, roleErr := client.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: own, AssumeRolePolicyDocument: new("{}")})
	_, profileErr := client.CreateInstanceProfile(t.Context(), &iam.CreateInstanceProfileInput{InstanceProfileName: own})
	_, err := client.AddRoleToInstanceProfile(t.Context(), &iam.AddRoleToInstanceProfileInput{InstanceProfileName: own, RoleName: own})
	if err := errors.Join(roleErr, profileErr, err); err != nil {
		t.Fatal(err)
	}
	text := b.ExtendSpec()
	if mode == standalone {
		text = b.StandaloneSpec()
	}
	documents := strings.Split(text, "\n---\n")
	for i, into := range []*object{&b.cluster, &b.controlPlane, &b.group} {
		decode(t, documents[i], into)
	}
	return b
}

// judge checks the verdict on each pool.
func (b *bench) judge(before, after spec, edits map[string]edit) {
	was, is := b.render(before), b.render(after)
	var report struct {
		Consequences []struct {
			Consequence, Pool string
			May               bool
		}
	}
	if err := json.Unmarshal([]byte(b.CLI("diff", was.folder, is.folder, "-o", "json").MustRun().Stdout), &report); err != nil {
		b.t.Fatal(err)
	}
	for name, e := range edits {
		truth := outcome(was.pools[name], is.pools[name])
		var said, certain []string
		for _, c := range report.Consequences {
			if c.Pool == name && slices.Contains([]string{"deletes nodes", "replaces nodes", "rejected"}, c.Consequence) {
				if said = append(said, c.Consequence); !c.May {
					certain = append(certain, c.Consequence)
				}
			}
		}
		if truth == "" {
			b.harmless++
		} else {
			b.harmful++
		}
		switch {
		case truth != "" && !slices.Contains(said, truth):
			b.t.Errorf("missed: {%s} over {%s} %s, and diff says %q", e.patch, e.both, truth, said)
		case truth == "" && len(certain) > 0:
			b.t.Errorf("{%s} over {%s} touches no node, and diff is certain of %q", e.patch, e.both, certain)
		case truth == "" && len(said) > 0:
			b.falseAlarms++
			b.t.Logf("false alarm: {%s} over {%s}", e.patch, e.both)
		}
	}
}

// outcome says what Karpenter does to the nodes of a pool that changes, or "" for nothing. It shares no code with diff.
func outcome(was, is *pool) string {
	lostSubnet := slices.ContainsFunc(was.subnets, func(name string) bool { return !slices.Contains(is.subnets, name) })
	switch {
	case (was.Spec.Replicas == nil) != (is.Spec.Replicas == nil):
		return "rejected"
	case ptr.Deref(is.Spec.Replicas, 0) < ptr.Deref(was.Spec.Replicas, 0):
		return "deletes nodes"
	case was.Hash() != is.Hash(), was.class.Hash(nil) != is.class.Hash(nil), lostSubnet, narrower(was, is),
		!reflect.DeepEqual(was.class.Spec.AMISelectorTerms, is.class.Spec.AMISelectorTerms),
		!reflect.DeepEqual(was.class.Spec.SecurityGroupSelectorTerms, is.class.Spec.SecurityGroupSelectorTerms):
		return "replaces nodes"
	}
	return ""
}

// narrower reports whether some new requirement is not implied by an old one.
func narrower(was, is *pool) bool {
	return slices.ContainsFunc(is.Spec.Template.Spec.Requirements, func(next karpv1.NodeSelectorRequirementWithMinValues) bool {
		return !slices.ContainsFunc(was.Spec.Template.Spec.Requirements, func(last karpv1.NodeSelectorRequirementWithMinValues) bool {
			lost := func(value string) bool { return !slices.Contains(next.Values, value) }
			return last.Key == next.Key && last.Operator == next.Operator && !slices.ContainsFunc(last.Values, lost)
		})
	})
}

// render runs both this tool and kops on a spec. kops writes Terraform, which is quick and leaves AWS as it is.
func (b *bench) render(s spec) rendering {
	files, listed := map[string]string{"config": encode(b.t, s.cluster), "instancegroup/control-plane": encode(b.t, b.controlPlane)}, object{}
	for name, group := range s.groups {
		files["instancegroup/"+name], listed[name] = encode(b.t, lab.Merged(group, object{"metadata": object{"name": name}})), object{}
	}
	key := encode(b.t, files)
	if r, done := b.renderings[key]; done {
		return r
	}
	for _, name := range b.stored {
		b.DeleteS3(b.ConfigBase() + "/" + name)
	}
	b.stored = nil
	var input strings.Builder
	for name, text := range files {
		b.stored = append(b.stored, name)
		b.WriteS3(b.ConfigBase()+"/"+name, []byte(text))
		input.WriteString(text + "---\n")
	}
	if b.mode == standalone {
		input.WriteString(encode(b.t, object{"apiVersion": "kops-karpenter/v1alpha1", "kind": "KarpenterAddon", "spec": object{"nodePools": listed}}))
	}

	dir := filepath.Join(b.Dir, fmt.Sprint("spec-", len(b.renderings)))
	b.CLI("render", "-f", b.WriteFile("input.yaml", input.String()), "--account-id", lab.Account, "--kops-version", string(lab.Kops137), "--out", dir).MustRun()
	b.Kops(lab.Kops137, "update", "cluster", "--target=terraform", "--create-kube-config=false", "--out", dir).MustRun()
	r := rendering{folder: filepath.Join(dir, b.ClusterName)}
	r.pools = b.readPools(dir, r.folder)
	b.renderings[key] = r
	return r
}

var subnetResource = regexp.MustCompile(`(?s)resource "aws_subnet" "([^"]+)" \{.*?\n\}`)

// readPools returns kops's pools, or in standalone mode ours with the user data that kops made for their groups.
func (b *bench) readPools(terraform, folder string) map[string]*pool {
	read := func(path ...string) string {
		data, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			b.t.Fatal(err)
		}
		return string(data)
	}
	manifest := filepath.Join(terraform, "data", "aws_s3_object_"+b.ClusterName+"-addons-karpenter.sh-k8s-1.19_content")
	if b.mode == standalone {
		manifest = filepath.Join(folder, "manifests", "pools.yaml")
	}
	pools, classes := map[string]*pool{}, map[string]awsv1.EC2NodeClass{}
	for document := range strings.SplitSeq(read(manifest), "\n---\n") {
		if strings.Contains(document, "\nkind: NodePool\n") {
			p := &pool{}
			decode(b.t, document, &p.NodePool)
			pools[p.Name] = p
		} else if strings.Contains(document, "\nkind: EC2NodeClass\n") {
			var class awsv1.EC2NodeClass
			decode(b.t, document, &class)
			classes[class.Name] = class
		}
	}
	subnets := subnetResource.FindAllStringSubmatch(read(terraform, "kubernetes.tf"), -1)
	for name, p := range pools {
		if p.class = classes[name]; b.mode == standalone {
			p.class.Spec.UserData = new(read(terraform, "data", "aws_launch_template_"+name+"."+b.ClusterName+"_user_data"))
		}
		for _, subnet := range subnets {
			if slices.ContainsFunc(p.class.Spec.SubnetSelectorTerms, func(term awsv1.SubnetSelectorTerm) bool { return hasTags(subnet[0], term.Tags) }) {
				p.subnets = append(p.subnets, subnet[1])
			}
		}
	}
	return pools
}

func hasTags(resource string, tags map[string]string) bool {
	resource = strings.Join(strings.Fields(resource), " ")
	for key, value := range tags {
		if !strings.Contains(resource, fmt.Sprintf("%q = %q", key, value)) {
			return false
		}
	}
	return true
}

// patched returns an object with a patch laid over its spec.
func patched(t *testing.T, base object, patch string) object {
	var fields object
	decode(t, "{"+patch+"}", &fields)
	return lab.Merged(base, object{"spec": fields})
}

func decode(t *testing.T, text string, into any) {
	if err := yaml.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}

func encode(t *testing.T, value any) string {
	data, err := yaml.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
