package change_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
)

const (
	ofControlPlane = "{iam: {role: control-plane}}"
	ofUser         = "{iam: {role: 'arn:aws:iam::123456789012:role/mine'}}"
)

func (w *world) addRole(name string) {
	cloudtest.Must(w.AWS.IAM.CreateRole(w.t.Context(), &iam.CreateRoleInput{
		RoleName: &name, AssumeRolePolicyDocument: new(cloudtest.OpenTrust), Tags: []types.Tag{{Key: new(cluster.OwnershipTag()), Value: new("owned")}},
	}))
}

// expectRights wants our own role, and our policy on the control plane's, to be there or not.
func (w *world) expectRights(ownRole, onControlPlane bool) {
	w.t.Helper()
	_, err := w.AWS.IAM.GetRole(w.t.Context(), &iam.GetRoleInput{RoleName: new(cluster.Role())})
	attached := cloudtest.Must(w.AWS.IAM.ListAttachedRolePolicies(w.t.Context(), &iam.ListAttachedRolePoliciesInput{RoleName: new(cluster.ControlPlaneRole())}))
	if (err == nil) != ownRole || (len(attached.AttachedPolicies) > 0) != onControlPlane {
		w.t.Fatalf("our role: %v; on the control plane: %d policies\n%s", err, len(attached.AttachedPolicies), &w.output)
	}
}

func TestTheOldRightsStayUntilTheControllerHasTheNew(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.addRole(cluster.ControlPlaneRole())
	w.update(off)
	w.runs()

	w.update(ofControlPlane, "the cluster still uses")
	w.expectRights(true, true)
	w.runs()
	w.update(stored)
	w.expectRights(false, true)

	w.ControlPlanePolicy = "arn:aws:iam::123456789012:policy/" + cluster.ManagedPolicyPrefix() + names.ControlPlanePolicy
	w.UpdateCluster("1.36.2")
	w.update(`{interruption: {enabled: false}, iam: {role: ""}}`, "the cluster still uses")
	w.runs()
	w.update(stored, "kops would fail without it")
	w.expectRights(true, true)

	w.ControlPlanePolicy = ""
	w.UpdateCluster("1.36.2")
	w.update(stored)
	w.expectRights(true, false)
}

func TestARoleOfTheUsersMustExist(t *testing.T) {
	w := newStandaloneWorld(t, true)
	w.expectRefusal(func() error { return w.tryUpdate(ofUser) }, "the role mine does not exist")
	w.addRole("mine")
	w.update(ofUser, "your role mine allows less", "ec2:CreateFleet")

	put := func(name, effect, action string) {
		document := `{"Version": "2012-10-17", "Statement": [{"Effect": "` + effect + `", "Action": "` + action + `", "Resource": "*"}]}`
		cloudtest.Must(w.AWS.IAM.PutRolePolicy(t.Context(), &iam.PutRolePolicyInput{RoleName: new("mine"), PolicyName: &name, PolicyDocument: &document}))
	}
	put("all", "Allow", "*")
	w.update(stored, "!allows less")
	put("but", "Deny", "ec2:RunInstances")
	w.update(stored, "may need of ec2:RunInstances;")
}
