package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/model/contents"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// checkPrerequisites refuses a new or changed object that is sure not to work in this account and cluster.
// kops counts a pool that is not Ready, or an object of an unknown kind, as a failed addon, which also blocks rolling updates.
// What is published already is left to doctor, since a refusal would keep new user data from the pools that do work.
func checkPrerequisites(s *Situation) (d Decision) {
	for _, class := range kube.SortedKeys(s.NewTerms.Value) {
		d.add(checkSelection(s, class, s.NewTerms.Value[class]))
	}
	d.add(checkSpotRole(s))
	d.add(checkServiceMonitor(s))
	return d
}

func checkSelection(s *Situation, class string, selection cloud.Selection) (d Decision) {
	if selection.Err != nil {
		d.NotSeen = append(d.NotSeen, fmt.Sprintf("Whether the EC2NodeClass %s finds its image, subnets and security groups: %v", class, selection.Err))
	}
	spec := kube.SpecOf(kube.Named(slices.Concat(s.Next.Objects, s.Next.Patches), kube.NodeClass, class))
	for _, field := range selection.Unmatched {
		kind := map[string]struct {
			name, groupField string
			found            int
		}{
			cloud.ImageTerms:         {"image", "image", len(selection.Images)},
			cloud.SubnetTerms:        {"subnet", "subnets", len(selection.Subnets)},
			cloud.SecurityGroupTerms: {"security group", "securityGroupOverride or additionalSecurityGroups", len(selection.SecurityGroups)},
		}[field]
		terms, _ := json.Marshal(spec[field]) // they were read from YAML
		text := fmt.Sprintf("the EC2NodeClass %s finds no %s in %s with", class, kind.name, s.Next.Region)
		fix := fmt.Sprintf("correct %s in its InstanceGroup, or nodeClass.%s in your config", kind.groupField, field)
		switch byKops := field != cloud.ImageTerms && kopsMayMake(s, terms); {
		case byKops && kind.found == 0:
			d.refuseUntilKops("selects-nothing", "%s %s yet; run %s first, or %s", text, terms, s.kopsUpdate(), fix)
		case kind.found == 0:
			d.refuse("selects-nothing", "%s %s, so it could launch no node; %s", text, terms, fix)
		case !byKops:
			d.warn("term-selects-nothing", "%s one of the terms %s, and goes by the others; %s", text, terms, fix)
		}
	}
	return d
}

// kopsMayMake reports whether kops's next run may make or tag the subnets or security groups that some terms select.
func kopsMayMake(s *Situation, terms []byte) bool {
	return bytes.Contains(terms, []byte("kops.k8s.io/instance-group/")) ||
		bytes.Contains(terms, []byte(`"tags"`)) && slices.Contains(s.Unapplied.Value, "Cluster "+string(s.Cluster))
}

// checkSpotRole allows for a controller that may make the role itself, as EC2 has the first request for a spot instance do.
func checkSpotRole(s *Situation) (d Decision) {
	only, mixed := state.NewSpotPools(s.Last, s.Next)
	mayMakeIt := slices.ContainsFunc(s.Next.Resources.Policies, func(policy contents.Policy) bool {
		return bytes.Contains(policy.Document, []byte("iam:CreateServiceLinkedRole"))
	})
	const text = "the account lacks the role " + state.SpotRole + ", so %s %s; make it, once for the account, with `%s`"
	fix := s.Commands.AWS("iam", "create-service-linked-role", "--aws-service-name", "spot.amazonaws.com")
	roleIsKnown := s.Next.PatchesController() || len(s.Next.Resources.Roles) > 0
	switch pools := slices.Concat(only, mixed); {
	case len(pools) == 0 || s.HasSpotRole.Value || mayMakeIt || s.Account.Err != nil:
	case s.HasSpotRole.Err != nil:
		d.NotSeen = append(d.NotSeen, fmt.Sprintf("Whether the account has the role that the spot instances of %s need: %v", display.The("pool", pools), s.HasSpotRole.Err))
	case len(only) > 0 && roleIsKnown:
		d.refuse("no-spot-role", text, display.The("pool", only), "could launch no node", fix)
	default:
		d.warn("no-spot-role", text, display.The("pool", pools), "may get no spot instances", fix)
	}
	return d
}

// checkServiceMonitor leaves it to others who deliver the package to bring the CRD along.
func checkServiceMonitor(s *Situation) (d Decision) {
	isNew := len(kube.OfKind(s.Next.Objects, kube.ServiceMonitor)) > len(kube.OfKind(s.Last.Objects, kube.ServiceMonitor))
	staged := slices.Contains(kube.NamesOfKind(s.Bootstrap.Value.StagedByOthers, kube.CRD), "servicemonitors.monitoring.coreos.com")
	if has := s.HasServiceMonitorCRD; isNew && has.Err == nil && !has.Value && !staged && !s.Next.External() {
		d.refuse("no-service-monitor-crd", "the cluster lacks the CRD of ServiceMonitors, so kops would fail to apply the package; "+
			"install the Prometheus Operator first, or turn off spec.controller.serviceMonitor")
	}
	return d
}

// What follows is what a Plan does about a role that the package does not make.

// checkUsersRole only warns of missing permissions, since a role may rightly be narrower than our policy.
func checkUsersRole(s *Situation) (d Decision) {
	wanted, name := s.Next.Files[addons.RolePolicyFile], s.Next.ControllerRole()
	switch role := s.UsersRole.Value; {
	case wanted == nil:
	case s.UsersRole.Err != nil:
		d.NotSeen = append(d.NotSeen, fmt.Sprintf("Whether your role %s allows what the controller needs: %v", name, s.UsersRole.Err))
	case role == nil:
		d.refuse("role-missing", "the role %s does not exist, so the controller could do nothing in AWS; correct spec.iam.role, or make the role from %s and %s, which `%s` writes",
			name, addons.TrustFile, addons.RolePolicyFile, s.RenderCommand())
	default:
		has := lists.Map(role.Policies, func(policy iam.Document) []byte { return []byte(policy.JSON) })
		lacking := iam.Lacking(has, wanted)
		if role.Boundary != nil {
			lacking = append(lacking, iam.Lacking([][]byte{[]byte(role.Boundary.JSON)}, wanted)...)
		}
		if len(lacking) > 0 {
			d.warn("role-too-narrow", "your role %s allows less than the controller may need of %s; give it the statements in %s, which `%s` writes",
				name, list(lacking), addons.RolePolicyFile, s.RenderCommand())
		}
	}
	return d
}

// listedPolicies names our managed policies that are to be created, or deleted, and that kops attaches to the control plane's role.
// kops fails if one of those does not exist.
func listedPolicies(s *Situation, action cloud.Action) []string {
	var listed []string
	for _, change := range s.Resources.Value.Changes {
		if change.Action == action && change.Kind == cloud.KindManagedPolicy && slices.Contains(s.Spec.Value.ControlPlanePolicies, change.Name) {
			listed = append(listed, change.Name)
		}
	}
	return listed
}

func kopsStillAttaches(s *Situation) string {
	if listed := listedPolicies(s, cloud.Delete); len(listed) > 0 {
		return fmt.Sprintf("spec.externalPolicies lists %s, and kops would fail without it; the controller no longer uses it, so remove it with `%s`",
			list(listed), s.Commands.Kops("edit cluster"))
	}
	return ""
}
