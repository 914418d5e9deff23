package diff

import (
	"context"
	"maps"
	"slices"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	awsprovider "github.com/aws/karpenter-provider-aws/pkg/cloudprovider"
	awsoptions "github.com/aws/karpenter-provider-aws/pkg/operator/options"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instance"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/aws/karpenter-provider-aws/pkg/providers/placementgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/addons"
	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
)

// karpenter runs Karpenter's own drift controller and AWS provider on the objects of a package.
// The API server and EC2 are stand-ins. In this EC2, each selector term finds a resource of its own.
type karpenter struct {
	client.Client
	pool  karpv1.NodePool
	class awsv1.EC2NodeClass
}

// A node is what Karpenter records at a launch.
type node struct {
	labels, annotations map[string]string
	class               karpv1.NodeClassReference
	image               string
	instance            instance.Instance
}

// karpenterReplaces says "yes" if a hash changes, "may" if some node of the old pool drifts all the same, and else "no".
func karpenterReplaces(t *testing.T, before, after *addons.Package) string {
	was, is := newKarpenter(t, before), newKarpenter(t, after)
	drifted, nodes := 0, slices.DeleteFunc(was.possibleNodes(), func(n node) bool { return was.drifted(t, n) })
	for _, n := range nodes {
		if is.drifted(t, n) {
			drifted++
		}
	}
	switch {
	case len(nodes) == 0:
		t.Fatal("every node is drifted from the start")
	case was.pool.Hash() != is.pool.Hash() || was.class.Hash(nil) != is.class.Hash(nil):
		if drifted < len(nodes) {
			t.Fatal("a hash changes, yet a node does not drift")
		}
		return "yes"
	case drifted > 0:
		return "may"
	}
	return "no"
}

func newKarpenter(t *testing.T, p *addons.Package) *karpenter {
	k := &karpenter{}
	objects := must(kube.Parse(p.Files[poolsFile]))
	for i, into := range []any{&k.pool, &k.class} {
		defaulting.PruneNonNullableNullsWithoutDefaults(objects[i].Object, kube.CRDSchema(objects[i].GetKind()))
		defaulting.Default(objects[i].Object, kube.CRDSchema(objects[i].GetKind()))
		if err := jsondoc.Decode(compact(objects[i].Object), into); err != nil {
			t.Fatal(err)
		}
	}
	k.pool.Annotations = map[string]string{karpv1.NodePoolHashAnnotationKey: k.pool.Hash(), karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion}
	k.class.Annotations = map[string]string{awsv1.AnnotationEC2NodeClassHash: k.class.Hash(nil), awsv1.AnnotationEC2NodeClassHashVersion: awsv1.EC2NodeClassHashVersion}
	status := &k.class.Status
	for _, id := range slices.Backward(resolve(k.class.Spec.AMISelectorTerms)) { // the last term has the newest image
		status.AMIs = append(status.AMIs, awsv1.AMI{ID: id})
	}
	for _, id := range resolve(k.class.Spec.SubnetSelectorTerms) {
		status.Subnets = append(status.Subnets, awsv1.Subnet{ID: id})
	}
	for _, id := range resolve(k.class.Spec.SecurityGroupSelectorTerms) {
		status.SecurityGroups = append(status.SecurityGroups, awsv1.SecurityGroup{ID: id})
	}
	for _, term := range k.class.Spec.CapacityReservationSelectorTerms {
		status.CapacityReservations = append(status.CapacityReservations, awsv1.CapacityReservation{ID: compact(term)})
	}
	return k
}

func resolve[T any](terms []T) []string {
	ids := []string{"always"} // Karpenter judges no node of a class that finds nothing
	for _, term := range terms {
		ids = append(ids, compact(term))
	}
	return ids
}

func (k *karpenter) launch() node {
	n := node{annotations: maps.Clone(k.pool.Annotations), class: *k.pool.Spec.Template.Spec.NodeClassRef, image: k.class.Status.AMIs[0].ID}
	maps.Copy(n.annotations, k.class.Annotations)
	n.instance = instance.Instance{SubnetID: k.class.Status.Subnets[0].ID, SecurityGroupIDs: resolve(k.class.Spec.SecurityGroupSelectorTerms)}
	return n
}

// possibleNodes returns nodes in each subnet and reservation, with each value of the labels that the tests use.
func (k *karpenter) possibleNodes() []node {
	var nodes []node
	values := []string{"", "values-0", "values-1", "other"}
	for i := range len(values) * len(values) {
		n := k.launch()
		n.labels = map[string]string{"key-0": values[i/len(values)], "key-1": values[i%len(values)], "": values[i%len(values)]}
		for _, subnet := range k.class.Status.Subnets {
			n.instance.SubnetID, n.instance.CapacityReservationDetails = subnet.ID, nil
			nodes = append(nodes, n)
			for _, reservation := range k.class.Status.CapacityReservations {
				n.instance.CapacityReservationDetails = &instance.CapacityReservationDetails{ID: reservation.ID}
				nodes = append(nodes, n)
			}
		}
	}
	return nodes
}

func (k *karpenter) drifted(t *testing.T, n node) bool {
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: metav1.Now(), Annotations: n.annotations,
			Labels: map[string]string{karpv1.NodePoolLabelKey: k.pool.Name, corev1.LabelInstanceTypeStable: "m5.large"},
		},
		// Whatever the pool refers to, the claim has to be of a kind that the provider manages.
		Spec:   karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: nodeClassID("").Group, Kind: kube.NodeClass, Name: n.class.Name}},
		Status: karpv1.NodeClaimStatus{ProviderID: "aws:///us-east-1a/i-1", ImageID: n.image},
	}
	for key, value := range n.labels {
		if value != "" {
			claim.Labels[key] = value
		}
	}
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
	provider := awsprovider.New(instanceTypes{}, instances{instance: &n.instance}, noEvents{}, k, nil, nil, nil, noPlacementGroup{}, nil, nil)
	ctx := awsoptions.ToContext(t.Context(), &awsoptions.Options{})
	if _, err := disruption.NewController(clock.RealClock{}, k, provider).Reconcile(ctx, claim); err != nil {
		t.Fatal(err)
	}
	return claim.StatusConditions().Get(karpv1.ConditionTypeDrifted).IsTrue()
}

func (k *karpenter) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *karpv1.NodePool:
		k.pool.DeepCopyInto(into)
	case *awsv1.EC2NodeClass:
		k.class.DeepCopyInto(into)
	default:
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return nil
}

func (k *karpenter) Status() client.SubResourceWriter { return noWrites{} }

type noWrites struct{ client.SubResourceWriter }

func (noWrites) Patch(context.Context, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
	return nil
}

type instanceTypes struct{ instancetype.Provider }

func (instanceTypes) List(context.Context, instancetype.NodeClass) ([]*cloudprovider.InstanceType, error) {
	return []*cloudprovider.InstanceType{{Name: "m5.large", Requirements: scheduling.NewRequirements()}}, nil
}

type instances struct {
	instance.Provider
	instance *instance.Instance
}

func (i instances) Get(context.Context, string, ...instance.Options) (*instance.Instance, error) {
	return i.instance, nil
}

type noPlacementGroup struct{}

func (noPlacementGroup) Get(context.Context, placementgroup.NodeClass) (*placementgroup.PlacementGroup, error) {
	return nil, nil
}

type noEvents struct{}

func (noEvents) Publish(...events.Event) {}
