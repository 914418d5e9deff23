package release

// The variables that hold feature gates.
const (
	CoreGates = "FEATURE_GATES"
	AWSGates  = "AWS_FEATURE_GATES"
)

// A Gate is one of Karpenter's feature gates.
type Gate struct {
	Name string
	Env  string
	// Default is what standalone mode sets.
	Default bool
	Since   Version
}

// Gates lists every feature gate. Karpenter ignores a name that it does not know.
var Gates = []Gate{
	{Name: "ReservedCapacity", Env: CoreGates, Default: true},
	{Name: "SpotToSpotConsolidation", Env: CoreGates},
	{Name: "NodeRepair", Env: CoreGates},
	{Name: "NodeOverlay", Env: CoreGates},
	{Name: "StaticCapacity", Env: CoreGates, Default: true}, // on, as in kops, since minSize makes a static pool
	{Name: "CapacityBuffer", Env: CoreGates, Since: V(14, 0)},
	{Name: "TerminateFirstDrift", Env: CoreGates, Since: V(15, 0)},
	{Name: "TerminateFirstRepair", Env: CoreGates, Since: V(15, 0)},
	{Name: "PodDeletionCostManagement", Env: CoreGates, Since: V(15, 0)},
	{Name: "NodeClassCEL", Env: AWSGates, Since: V(15, 0)},
	{Name: "DRANVIDIAGPU", Env: AWSGates, Since: V(15, 0)},
	{Name: "DRAEFA", Env: AWSGates, Since: V(15, 0)},
	{Name: "RebootForRepair", Env: AWSGates, Since: V(15, 0)},
}
