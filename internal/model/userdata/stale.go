package userdata

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
)

// Staleness says what a class's copy of kops's user data is still good for.
type Staleness int

// The states of a copy.
const (
	// Current is a copy that is as good as kops's own.
	Current Staleness = iota
	// Outdated is a copy that boots, with the group's current config. The nodes that have the earlier config stay until it is renewed.
	Outdated
	// Unverified is a copy that could not be compared with kops's own.
	Unverified
	// CannotBoot is a copy from which no new node can be relied on to join.
	CannotBoot
)

// A StaleClass is an EC2NodeClass whose user data is not known to be current.
type StaleClass struct {
	Class string
	State Staleness
	// Reason is a clause, such as "kops has changed the node config of workers".
	Reason string
}

// StaleClasses lists classes.
type StaleClasses []StaleClass

// In returns the names of the classes that are in one of the states, sorted and each once.
func (s StaleClasses) In(states ...Staleness) []string {
	found := lists.Filter(s, func(c StaleClass) bool { return slices.Contains(states, c.State) })
	return lists.Set(lists.Map(found, func(c StaleClass) string { return c.Class }))
}

// GroupSource is what kops now has for the nodes of a group.
type GroupSource struct {
	// NodeConfig is the group's nodeupconfig.yaml, or nil if there is none.
	NodeConfig []byte
	// UserData is kops's own, unless UserDataErr says why that is unknown.
	UserData    string
	UserDataErr error
}

// CompareWith judges a copy of user data by what kops now has for its group. The reason is empty for a current one.
func (c BootConfig) CompareWith(source GroupSource) (state Staleness, reason string) {
	if source.NodeConfig == nil {
		return CannotBoot, "kops has no node config of " + c.Group
	}
	sum := sha256.Sum256(source.NodeConfig)
	return c.compare(base64.StdEncoding.EncodeToString(sum[:]), source)
}

// CompareWithUserData is CompareWith for one who has only kops's user data, and trusts the hash in that.
func (c BootConfig) CompareWithUserData(userData string) (state Staleness, reason string) {
	return c.compare(ReadBootConfig(userData).hash, GroupSource{UserData: userData})
}

func (c BootConfig) compare(configHash string, source GroupSource) (state Staleness, reason string) {
	configChanged := c.hash != "" && c.hash != configHash
	changed := "kops has changed the node config of " + c.Group
	now := ReadBootConfig(source.UserData)

	switch {
	case configChanged && c.hashChecked:
		return CannotBoot, changed + `, so nodeup stops with "nodeup config hash mismatch"`
	case source.UserDataErr != nil:
		return Unverified, fmt.Sprintf("its CA and server addresses cannot be compared with those of %s: %v", c.Group, source.UserDataErr)
	case len(c.ConfigServer.Servers) > 0 && len(lists.Without(now.certificates(), c.certificates())) > 0:
		return CannotBoot, "kops has a CA certificate that the user data lacks, and no node can join from the moment that this CA signs"
	case len(lists.Without(c.addresses(), now.addresses())) > 0:
		return CannotBoot, "kops no longer has the control plane at " + strings.Join(lists.Without(c.addresses(), now.addresses()), ", ")
	case configChanged:
		return Outdated, changed
	case c.hash != "" && (len(now.addresses()) != len(c.addresses()) || len(now.certificates()) != len(c.certificates())):
		return Outdated, "kops has added an address of the control plane, or dropped a CA certificate"
	}
	return Current, ""
}

// addresses are those at which a node looks for the control plane.
func (c controlPlane) addresses() []string {
	if len(c.APIServerIPs) > 0 {
		return c.APIServerIPs
	}
	return c.ConfigServer.Servers
}

var certificate = regexp.MustCompile(`-----BEGIN CERTIFICATE-----[^-]*`)

func (c controlPlane) certificates() []string {
	return certificate.FindAllString(c.ConfigServer.CACertificates, -1)
}
