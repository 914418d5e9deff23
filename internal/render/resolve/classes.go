package resolve

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/lists"
	"github.com/kops-karpenter/kops-karpenter/internal/base/problem"
	"github.com/kops-karpenter/kops-karpenter/internal/base/yamldoc"
	"github.com/kops-karpenter/kops-karpenter/internal/model/history"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// A WantedClass is an EC2NodeClass, with the pools that use it.
type WantedClass struct {
	Name  string
	Group *Group
	Pools []*WantedPool
	// Ours is set if the package ships it.
	Ours bool
	// Config is the nodeClass of the pool that changes it, with nodePoolDefaults under it.
	Config map[string]any
	At     yamldoc.Place
	// Form has the earlier defaults that the class keeps.
	Form *history.Form
	// Corrected is set if the class is kops's, and our patch gives it the defaults of ours.
	Corrected bool

	changedBy *WantedPool
}

// Namesake returns the one of its pools that has the class's name, or nil.
func (c *WantedClass) Namesake() *WantedPool {
	return lists.First(c.Pools, func(p *WantedPool) bool { return p.Name == c.Name })
}

// Sets reports whether the config writes a field of the class, so that the group's is not needed.
func (c *WantedClass) Sets(field string) bool {
	_, set := c.Config[field]
	return set
}

// Requirements returns those of the pool that has the class's name. The class heeds no other pool, so that adding a pool changes no class.
func (c *WantedClass) Requirements() scheduling.Requirements {
	return cmp.Or(c.Namesake(), &WantedPool{}).Requirements()
}

// patched reports whether the class is kops's, and the package has a change to it or to kops's pool.
func (c *WantedClass) patched() bool {
	return !c.Ours && (c.Namesake() != nil || len(c.Config) > 0 || c.Corrected)
}

// sharedSuffix makes the name of a group's unchanged class, where a changed one has the group's name.
const sharedSuffix = "-shared"

// assignClasses gives each pool its class. What is written under one pool reaches another only if they name the same class,
// or if that is kops's.
func assignClasses(c *input.Cluster, pools Pools, report *problem.Report) {
	classes := map[string]*WantedClass{}
	use := func(name string, pool *WantedPool) {
		own := &WantedClass{Name: name, Group: pool.Group, Ours: !slices.Contains(pools.MadeByKops, name), Config: pool.Config.NodeClass, At: pool.At.Key("nodeClass")}
		if class := cmp.Or(classes[name], own); class.admit(c, pool, report) {
			classes[name] = class
			return
		}
		// Later stages go on with a class for this pool alone, to find its other faults.
		own.Name, own.Ours, own.Pools, pool.Class = pool.Name, true, []*WantedPool{pool}, own
	}
	var unchanged []*WantedPool
	// kops's pools go first, since their classes have their names whatever the others ask for.
	for _, ours := range []bool{false, true} {
		for _, pool := range pools.All {
			switch named := pool.Config.NodeClassName; {
			case pool.Ours != ours:
			case pool.Unlisted: // below, since it must not decide the config of a class that other pools use
			case !pool.Ours:
				if named != "" && named != pool.Name {
					report.Error("owned-by-kops", pool.At.Key("nodeClassName"),
						"kops makes this pool, and gives it the class %s; remove this, or give the pool another name and `instanceGroup: %[1]s`", pool.Name)
				}
				use(pool.Name, pool)
			case named != "" || changesClass(c, pool):
				use(cmp.Or(named, pool.Name), pool)
			default:
				unchanged = append(unchanged, pool)
			}
		}
	}
	for _, pool := range unchanged {
		name := pool.Group.Name
		if taken := classes[name]; taken != nil && taken.Ours && (taken.changedBy != nil || taken.Group != pool.Group) {
			name += sharedSuffix
		}
		use(name, pool)
	}
	for _, pool := range pools.All {
		if pool.Unlisted {
			use(pool.Name, pool)
		}
		pool.Config.NodeClass = pool.Class.Config
	}
}

func changesClass(c *input.Cluster, pool *WantedPool) bool {
	return len(c.Config.NodePools[pool.Name].NodeClass) > 0 || pool.Config.UserDataTemplate != ""
}

// admit makes a pool one of the class's, or reports why it cannot be.
func (c *WantedClass) admit(cluster *input.Cluster, pool *WantedPool, report *problem.Report) bool {
	at, changes := cluster.PoolAt(pool.Name), changesClass(cluster, pool)
	if pool.Config.NodeClassName != "" {
		at = at.Key("nodeClassName")
	}
	const fix = "give this pool another nodeClassName"
	switch {
	case !isObjectName(c.Name):
		report.Error("invalid-name", at, "%q cannot name an EC2NodeClass; "+nameRule, c.Name)
	case !c.Ours && pool.Ours && (changes || c.Name != pool.Group.Name):
		report.Error("owned-by-kops", at, "kops makes the EC2NodeClass %s, for its group of that name; "+fix, c.Name)
	case c.Group != pool.Group:
		report.Error("class-conflict", at, "the pool %s has the EC2NodeClass %s, and its nodes are those of another group, %s; "+fix, c.Pools[0].Name, c.Name, c.Group.Name)
	case changes && c.changedBy != nil && !reflect.DeepEqual(c.Config, pool.Config.NodeClass):
		report.Error("class-conflict", at, "the pool %s has the EC2NodeClass %s, with another nodeClass; write that under one of the two only, or "+fix, c.changedBy.Name, c.Name)
	default:
		if changes {
			c.Config, c.At, c.changedBy = pool.Config.NodeClass, pool.At.Key("nodeClass"), pool
		}
		pool.Class, c.Pools = c, append(c.Pools, pool)
		return true
	}
	return false
}

// assignForms gives each pool and class the form that the history has for it, and decides which of kops's are corrected.
func assignForms(c *input.Cluster, pools []*WantedPool, report *problem.Report) {
	earlier := c.Facts.History
	if earlier.Version > history.Version {
		report.Error("later-history", c.FactsAt.Path("history.version"),
			"this release knows the version %d, and not %d; use the release that wrote these facts, or a later one", history.Version, earlier.Version)
	}
	for _, pool := range pools {
		pool.Form, pool.Corrected = formOf(earlier.NodePools, kube.NodePool, pool.Name, pool.Ours, pool.Config.Corrections)
		if class := pool.Class; class.Form == nil {
			class.Form, class.Corrected = formOf(earlier.NodeClasses, kube.NodeClass, class.Name, class.Ours, class.Corrections())
		}
		if pool.Class.Ours && !ptr.Deref(pool.Config.Corrections, true) {
			report.Warn("no-effect", pool.At.Key("corrections"), "this has no effect, since kops makes neither the pool %s nor its class; remove it", pool.Name)
		}
	}
}

func formOf(forms map[string]api.Form, kind, name string, ours bool, corrections *bool) (form *history.Form, corrected bool) {
	recorded, found := forms[name]
	if !found && !ours {
		// An object of kops's is there before we first patch it, and may have nodes.
		recorded = history.Describe(api.Form{Keeps: []string{string(history.Uncorrected)}}, kind, nil)
	}
	form = &history.Form{Form: recorded}
	switch {
	case ours:
		return form, false
	case corrections == nil:
		return form, !form.Keeps(history.Uncorrected)
	case !*corrections:
		form.Keep(history.Uncorrected)
	}
	return form, *corrections
}

func wasCorrected(forms map[string]api.Form, name string) bool {
	form, found := forms[name]
	return found && !slices.Contains(form.Keeps, string(history.Uncorrected))
}

// Corrections returns what the class's pools say of its corrections, or nil. One that says false outweighs the others.
func (c *WantedClass) Corrections() (said *bool) {
	for _, pool := range c.Pools {
		if own := pool.Config.Corrections; own != nil && ptr.Deref(said, true) {
			said = own
		}
	}
	return said
}

// Unlisted reports whether no pool of the config uses the class.
func (c *WantedClass) Unlisted() bool { return len(c.Pools) == 1 && c.Pools[0].Unlisted }
