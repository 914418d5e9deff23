package resolve

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

// A Class is an EC2NodeClass, with the pools that use it.
type Class struct {
	Name  string
	Group *input.Group
	Pools []*Pool
	// Ours is set if the package ships it.
	Ours bool
	// Config is the nodeClass of the pool that changes it, with nodePoolDefaults under it.
	Config map[string]any
	At     input.Place

	changedBy *Pool
}

// Namesake returns the one of its pools that has the class's name, or nil.
func (c *Class) Namesake() *Pool {
	if i := slices.IndexFunc(c.Pools, func(p *Pool) bool { return p.Name == c.Name }); i >= 0 {
		return c.Pools[i]
	}
	return nil
}

// Patched reports whether the class is kops's, and the config asks for a change in it or lists kops's pool.
func (c *Class) Patched() bool { return !c.Ours && (c.Namesake() != nil || len(c.Config) > 0) }

// sharedSuffix makes the name of a group's unchanged class, where a changed one has the group's name.
const sharedSuffix = "-shared"

// resolveClasses gives each pool its class. What is written under one pool reaches another only if they name the same class,
// or if that is kops's.
func (r *resolver) resolveClasses() {
	classes := map[string]*Class{}
	var unchanged []*Pool
	// kops's pools go first, since their classes have their names whatever the others ask for.
	for _, ours := range []bool{false, true} {
		for _, pool := range r.Pools.All {
			switch named := pool.Config.NodeClassName; {
			case pool.Ours != ours:
			case !pool.Ours:
				if named != "" && named != pool.Name {
					r.Errorf(pool.At.Key("nodeClassName"), "kops makes this pool, and gives it the class %s; remove this, or give the pool another name and `instanceGroup: %[1]s`", pool.Name)
				}
				r.useClass(classes, pool.Name, pool)
			case named != "" || r.changesClass(pool):
				r.useClass(classes, cmp.Or(named, pool.Name), pool)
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
		r.useClass(classes, name, pool)
	}
	for _, pool := range r.Pools.All {
		pool.Config.NodeClass = pool.Class.Config
	}
}

func (r *resolver) changesClass(pool *Pool) bool {
	return len(r.Cluster.Config.NodePools[pool.Name].NodeClass) > 0 || pool.Config.UserDataTemplate != ""
}

func (r *resolver) useClass(classes map[string]*Class, name string, pool *Pool) {
	own := &Class{Name: name, Group: pool.Group, Ours: !slices.Contains(r.Pools.MadeByKops, name), Config: pool.Config.NodeClass, At: pool.At.Key("nodeClass")}
	class := cmp.Or(classes[name], own)
	at, changes := r.Cluster.PoolAt(pool.Name), r.changesClass(pool)
	if pool.Config.NodeClassName != "" {
		at = at.Key("nodeClassName")
	}
	const fix = "; give this pool another nodeClassName"
	switch {
	case !isObjectName(name):
		r.Errorf(at, "%q cannot name an EC2NodeClass; "+nameRule, name)
	case !class.Ours && pool.Ours && (changes || name != pool.Group.Name):
		r.Errorf(at, "kops makes the EC2NodeClass %s, for its group of that name"+fix, name)
	case class.Group != pool.Group:
		r.Errorf(at, "the pool %s has the EC2NodeClass %s, and its nodes are those of another group, %s"+fix, class.Pools[0].Name, name, class.Group.Name)
	case changes && class.changedBy != nil && !reflect.DeepEqual(class.Config, own.Config):
		r.Errorf(at, "the pool %s has the EC2NodeClass %s, with another nodeClass; write that under one of the two only, or give this pool another nodeClassName", class.changedBy.Name, name)
	default:
		if changes {
			class.Config, class.At, class.changedBy = own.Config, own.At, pool
		}
		pool.Class, class.Pools, classes[name] = class, append(class.Pools, pool), class
		return
	}
	// Later stages go on with a class for this pool alone, to find its other faults.
	own.Name, own.Ours, own.Pools = pool.Name, true, []*Pool{pool}
	pool.Class = own
}
