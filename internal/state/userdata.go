package state

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"k8s.io/kops/pkg/apis/kops"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
	"github.com/kops-karpenter/kops-karpenter/internal/model/userdata"
)

// StaleClasses compares the user data of the classes among objects with what kops now has, and returns those
// that are not known to be current. User data without kops's script passes.
//
// For a group of size 0 it reads the launch template with c.AWS. Without that, the class may be userdata.Unverified.
func (c *Cluster) StaleClasses(ctx context.Context, objects []*kube.Object) (userdata.StaleClasses, error) {
	classes, boots := kube.OfKind(objects, kube.NodeClass), map[string]userdata.BootConfig{}
	var groups []string
	for _, class := range classes {
		if boot := userdata.ReadBootConfig(kube.Text(class.Object, "spec", "userData")); boot.Group != "" {
			boots[class.GetName()], groups = boot, append(groups, boot.Group)
		}
	}
	groups = lists.Set(groups)
	sources, err := parallel.Calls(groups, func(group string) (source userdata.GroupSource, err error) {
		source.UserData, source.UserDataErr = c.kopsUserData(ctx, group)
		source.NodeConfig, err = c.NodeConfig(ctx, group)
		return source, err
	})
	if err != nil {
		return nil, err
	}
	var stale userdata.StaleClasses
	for _, class := range classes {
		if boot, found := boots[class.GetName()]; found {
			if state, reason := boot.CompareWith(sources[slices.Index(groups, boot.Group)]); state != userdata.Current {
				stale = append(stale, userdata.StaleClass{Class: class.GetName(), State: state, Reason: reason})
			}
		}
	}
	return stale, nil
}

// kopsUserData returns the user data that kops last wrote for a group.
func (c *Cluster) kopsUserData(ctx context.Context, name string) (string, error) {
	i := slices.IndexFunc(c.Groups, func(group *kops.InstanceGroup) bool { return group.Name == name })
	if i < 0 {
		return "", errors.New("the state store has no such InstanceGroup")
	}
	if c.AWS == nil && !c.Groups[i].IsKarpenterManaged() {
		return "", errors.New("they are in its launch template, and the cluster's AWS account was not reached")
	}
	facts, err := c.BootFacts(ctx, c.Groups[i])
	if err == nil && facts.UserData == "" {
		err = fmt.Errorf("kops has not written its user data yet; run `%s`", c.Commands.Kops("update cluster"))
	}
	return facts.UserData, err
}

// BootFacts returns the group's user data and, if it names no image, the one that kops chose.
func (c *Cluster) BootFacts(ctx context.Context, group *kops.InstanceGroup) (api.GroupFacts, error) {
	var facts api.GroupFacts
	if group.Spec.Manager == kops.InstanceManagerKarpenter {
		script, err := c.NodeScript(ctx, group.Name)
		facts.UserData = string(script)
		return facts, err
	}
	name := group.Name + "." + c.Name
	image, encoded, err := c.launchTemplate(ctx, name)
	if err != nil {
		return facts, err
	}
	if group.Spec.Image == "" {
		facts.Image = image
	}
	if facts.UserData, err = userdata.Decode(encoded); err != nil {
		return facts, fmt.Errorf("the user data of launch template %s: %w", name, err)
	}
	return facts, nil
}

// launchTemplate returns the image and the user data, in base64, of a launch template. Both are empty if there is none.
func (c *Cluster) launchTemplate(ctx context.Context, name string) (image, userData string, err error) {
	if c.Rehearsal != nil {
		template := c.Rehearsal.LaunchTemplates[name]
		return template.Image, base64.StdEncoding.EncodeToString(template.UserData), nil
	}
	return c.AWS.LaunchTemplate(ctx, name)
}
