package generator

import (
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
	"github.com/kops-karpenter/kops-karpenter/internal/render/poolcheck"
)

// chooseSchemas takes the CRDs that the cluster has, if they are at hand, and else those that we ship.
func (d *draft) chooseSchemas() error {
	d.schemas = d.decided.CRDs.Schemas()
	if len(d.decided.Pools.All)+len(d.decided.Cluster.Config.Objects) == 0 {
		return nil
	}
	if len(d.in.KopsAddon) > 0 && !d.decided.Controller.Ours {
		published, err := release.SchemasIn(d.in.KopsAddon)
		if err != nil {
			d.report.Errorf(input.Location{}, "cannot read the Karpenter addon that kops published: %v; run `kops update cluster`", err)
			return nil
		}
		d.schemas = published
	}
	d.schemas.Prepare(kube.NodePool, kube.NodeClass)
	return nil
}

func (d *draft) renderPools() (err error) {
	// A package for a live cluster leaves kops's pools out, or each edit that kops applies to them would need an update of ours.
	if len(d.in.KopsAddon) == 0 || d.in.RecordKopsPools {
		nodepool.RecordKopsPools(d.decided)
	}
	if d.pools, err = nodepool.Build(d.decided, &d.report); err != nil {
		return err
	}
	// The addon is there even when it is empty, or the last pool could never be pruned.
	switch {
	case d.decided.Pools.Ours:
		d.objects[names.Pools] = d.pools.Shipped()
	case d.decided.Pools.BesideKops:
		d.objects[names.AddedPools] = d.pools.Shipped()
	}
	return nil
}

func (d *draft) reviseClasses() error {
	d.pools.Revise(d.decided)
	d.pools.KeepLastNewlines()
	return nil
}

func (d *draft) checkPools() error {
	poolcheck.Run(d.decided, d.pools, d.schemas, &d.report)
	return nil
}
