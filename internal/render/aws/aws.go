// Package aws renders what a package wants in AWS: the interruption queue with its rules, and the controller's role and policies.
package aws

import (
	"errors"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/model/iam"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/resolve"
)

// Rendered is the AWS part of a package.
type Rendered struct {
	// Tasks are the queues, rules, targets, role and policies.
	Tasks kube.Batch
	// Files are IAM documents, by their path in the package.
	Files map[string][]byte
	// Placement says which policy holds each of the user's statements, for the next render to keep to.
	Placement map[string]string
	// Notes are steps that the user has to take.
	Notes []string
}

// Render returns the resources that the controller needs for classes which use these things.
func Render(d *resolve.Decisions, uses nodepool.Uses, report *problem.Report) (*Rendered, error) {
	r := &Rendered{Files: map[string][]byte{}}
	err := errors.Join(r.addQueue(d), r.addIAM(d, grantsFor(d, uses), report))
	return r, errors.Join(err, r.Tasks.Err)
}

// addJSON renders a template of an IAM document to a file.
func (r *Rendered) addJSON(file, template string, data any) error {
	document, err := kube.Render(template, data)
	if err == nil {
		r.Files[file] = iam.JSON(document.Object)
	}
	return err
}
