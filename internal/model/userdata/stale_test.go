package userdata

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kops/pkg/apis/kops"
	"k8s.io/kops/pkg/apis/nodeup"
	"k8s.io/kops/pkg/model/resources"
	"k8s.io/kops/upup/pkg/fi"
)

// A kopsGroup is what kops makes a group's user data from.
type kopsGroup struct {
	nodeConfig string
	cas, ips   []string
	// fromStateStore is for a gossip cluster, whose nodes do not ask kops-controller.
	fromStateStore   bool
	compress, inMIME bool
}

var usualGroup = kopsGroup{nodeConfig: "maxPods: 110", cas: []string{"first"}, ips: []string{"10.0.0.1", "10.0.1.1"}}

func pemOf(name string) string {
	return "-----BEGIN CERTIFICATE-----\n" + name + "\n-----END CERTIFICATE-----\n"
}

// userData has kops's own code write it.
func (g kopsGroup) userData(t *testing.T) string {
	t.Helper()
	sum := sha256.Sum256([]byte(g.nodeConfig))
	boot := &nodeup.BootConfig{InstanceGroupName: "workers", NodeupConfigHash: base64.StdEncoding.EncodeToString(sum[:]), ConfigBase: new("s3://state")}
	if !g.fromStateStore {
		boot.ConfigBase, boot.APIServerIPs, boot.ConfigServer = nil, g.ips, &nodeup.ConfigServerOptions{}
		for _, ip := range g.ips {
			boot.ConfigServer.Servers = append(boot.ConfigServer.Servers, "https://"+ip+":3988/")
		}
		if len(g.ips) == 0 {
			boot.ConfigServer.Servers = []string{"https://kops-controller.internal.example.com:3988/"}
		}
		for _, ca := range g.cas {
			boot.ConfigServer.CACertificates += pemOf(ca)
		}
	}
	resource, err := (&resources.NodeUpScript{BootConfig: boot, CompressUserData: g.compress}).Build()
	if err != nil {
		t.Fatal(err)
	}
	script, err := fi.ResourceAsString(resource)
	if err == nil && g.inMIME {
		// The user's part holds look-alikes, which must be neither read nor changed.
		part := kops.UserData{Name: "mine", Type: "text/x-shellscript", Content: "NodeupConfigHash: mine\n" + pemOf(g.nodeConfig)}
		script, err = resources.AWSMultipartMIME(script, &kops.InstanceGroup{Spec: kops.InstanceGroupSpec{AdditionalUserData: []kops.UserData{part}}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return script
}

func inEachForm(t *testing.T, test func(*testing.T, kopsGroup)) {
	for name, form := range map[string][2]bool{"plain": {}, "compressed": {true, false}, "MIME": {false, true}, "compressed in MIME": {true, true}} {
		g := usualGroup
		g.compress, g.inMIME = form[0], form[1]
		t.Run(name, func(t *testing.T) { test(t, g) })
	}
}

func TestTheHashBecomesACommentAndNothingElseChanges(t *testing.T) {
	inEachForm(t, func(t *testing.T, g kopsGroup) {
		got := WithUncheckedHash(g.userData(t))
		g.compress = false
		want := strings.Replace(g.userData(t), "\nNodeupConfigHash: ", "\n# NodeupConfigHash: ", 1)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if WithUncheckedHash(got) != got {
			t.Error("a second pass changes the user data")
		}
	})
}

func TestOtherUserDataKeepsItsHash(t *testing.T) {
	others := []string{
		"", "#!/bin/bash\nNodeupConfigHash: abc\n",
		bootConfigStart + "ConfigServer: [not, a, map\nNodeupConfigHash: abc\n" + bootConfigEnd,
		`echo "bm90IGd6aXA" | base64 -d | gzip -d > conf/kube_env.yaml`,
	}
	inEachForm(t, func(t *testing.T, g kopsGroup) {
		g.fromStateStore = true
		others = append(others, g.userData(t))
	})
	for _, userData := range others {
		if diff := cmp.Diff(userData, WithUncheckedHash(userData)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestWhatAStaleCopyIsGoodFor(t *testing.T) {
	for name, c := range map[string]struct {
		change             func(*kopsGroup)
		checked, unchecked Staleness
	}{
		"no change":         {func(*kopsGroup) {}, Current, Current},
		"a kubelet setting": {func(g *kopsGroup) { g.nodeConfig = "maxPods: 50" }, CannotBoot, Outdated},
		"a second CA":       {func(g *kopsGroup) { g.cas = []string{"first", "second"} }, CannotBoot, CannotBoot},
		"another CA":        {func(g *kopsGroup) { g.cas, g.nodeConfig = []string{"second"}, "keypair: 2" }, CannotBoot, CannotBoot},
		"a moved address":   {func(g *kopsGroup) { g.ips = []string{"10.0.0.1", "10.0.1.2"} }, CannotBoot, CannotBoot},
		"a name instead":    {func(g *kopsGroup) { g.ips = nil }, CannotBoot, CannotBoot},
		"one more address":  {func(g *kopsGroup) { g.ips = []string{"10.0.0.1", "10.0.1.1", "10.0.2.1"} }, Outdated, Outdated},
	} {
		t.Run(name, func(t *testing.T) {
			inEachForm(t, func(t *testing.T, g kopsGroup) {
				copied := g.userData(t)
				c.change(&g)
				now := GroupSource{NodeConfig: []byte(g.nodeConfig), UserData: g.userData(t)}
				for userData, want := range map[string]Staleness{copied: c.checked, WithUncheckedHash(copied): c.unchecked} {
					boot := ReadBootConfig(userData)
					if got, reason := boot.CompareWith(now); got != want || boot.Group != "workers" || (reason == "") != (want == Current) {
						t.Errorf("hash checked %t: got %d (%s) for %q, want %d", boot.hashChecked, got, reason, boot.Group, want)
					}
				}
			})
		})
	}
}

func TestACopyThatCannotBeComparedIsNotCurrent(t *testing.T) {
	copied, denied := usualGroup.userData(t), errors.New("denied")
	for name, c := range map[string]struct {
		userData string
		source   GroupSource
		want     Staleness
	}{
		"no launch template":       {WithUncheckedHash(copied), GroupSource{NodeConfig: []byte(usualGroup.nodeConfig), UserDataErr: denied}, Unverified},
		"nor the same node config": {WithUncheckedHash(copied), GroupSource{NodeConfig: []byte("other"), UserDataErr: denied}, Unverified},
		"a checked hash is enough": {copied, GroupSource{NodeConfig: []byte("other"), UserDataErr: denied}, CannotBoot},
		"no node config":           {WithUncheckedHash(copied), GroupSource{UserData: copied}, CannotBoot},
	} {
		if got, reason := ReadBootConfig(c.userData).CompareWith(c.source); got != c.want {
			t.Errorf("%s: got %d (%s), want %d", name, got, reason, c.want)
		}
	}
}
