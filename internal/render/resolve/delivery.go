package resolve

import (
	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/render/input"
)

func (r *resolver) resolveDelivery() {
	switch delivery := r.Cluster.Config.Delivery; delivery {
	case "", api.DeliveryKops:
	case api.DeliveryExternal:
		r.ExternalDelivery = true
	default:
		r.Errorf(r.Cluster.ConfigAt.Key("delivery"), "%q is not a way of delivery; %s", delivery, input.Suggest(delivery, []string{api.DeliveryKops, api.DeliveryExternal}))
	}
}
