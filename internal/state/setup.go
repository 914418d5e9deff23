package state

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/kubeapi"
)

// A Setup is what a cluster has of Karpenter, whoever made it.
type Setup struct {
	// Objects are the NodePools, EC2NodeClasses and NodeOverlays.
	Objects []*kube.Object
	// Controller is nil if the cluster has no Karpenter.
	Controller *Controller
	// Values are those of the Helm release that has installed the controller, if one has.
	Values Part[*HelmValues]
	// ReleaseOfCRDs is the Helm release that deletes the CRDs when it is uninstalled, if there is one.
	ReleaseOfCRDs HelmRelease
}

func (r *reader) readSetup(ctx context.Context) { r.Setup = fromKube(ctx, r, clusterReader.setup) }

// setup reads all or fails, since an object that was missed would be left out of the config.
func (k clusterReader) setup(ctx context.Context) (_ *Setup, err error) {
	setup := &Setup{}
	for _, kind := range []string{kube.NodePool, kube.NodeClass, kube.NodeOverlay} {
		objects, err := k.objects(ctx, kind, "")
		if err != nil {
			return nil, err
		}
		setup.Objects = append(setup.Objects, objects...)
	}
	if setup.Controller, err = k.controller(ctx); err != nil {
		return nil, err
	}
	if setup.Controller != nil && HelmReleaseOf(setup.Controller).Name != "" {
		values, err := k.helmValues(ctx, HelmReleaseOf(setup.Controller))
		setup.Values = part(kubeSource, values, err)
	}
	crd, err := k.Object(ctx, kube.KindNamed(kube.CRD).Object("nodepools.karpenter.sh"))
	if crd != nil {
		setup.ReleaseOfCRDs = HelmReleaseOf(crd)
	}
	return setup, err
}

// A HelmRelease names a release. It is empty for an object that Helm has not installed.
type HelmRelease struct {
	Namespace, Name string
	// Flux names the HelmRelease through which Flux manages the release, if it does.
	Flux types.NamespacedName
}

// HelmReleaseOf returns the release that an object is part of.
func HelmReleaseOf(object metav1.Object) HelmRelease {
	annotations, labels := object.GetAnnotations(), object.GetLabels()
	return HelmRelease{
		Namespace: annotations["meta.helm.sh/release-namespace"], Name: annotations["meta.helm.sh/release-name"],
		Flux: types.NamespacedName{Namespace: labels["helm.toolkit.fluxcd.io/namespace"], Name: labels["helm.toolkit.fluxcd.io/name"]},
	}
}

// SecretNamespace is where the release's Secrets are. By default, Flux keeps them beside its HelmRelease.
func (r HelmRelease) SecretNamespace() string { return cmp.Or(r.Flux.Namespace, r.Namespace) }

// Selector finds the Secrets in which Helm keeps the release's revisions.
func (r HelmRelease) Selector() string { return labels.Set{"owner": "helm", "name": r.Name}.String() }

// HelmValues are those of a release's deployed revision.
type HelmValues struct {
	// Chart has the chart's defaults, and User what was passed to Helm.
	Chart, User map[string]any
}

// helmValues reads the release as Helm stores it: JSON, compressed and then encoded, in a Secret.
func (k clusterReader) helmValues(ctx context.Context, release HelmRelease) (*HelmValues, error) {
	deployed := metav1.ListOptions{LabelSelector: release.Selector() + ",status=deployed"}
	secrets, err := kubeapi.List[corev1.Secret](ctx, k.Client, deployed, k.CoreV1().Secrets(release.SecretNamespace()).List)
	if err == nil && len(secrets) == 0 { // a HelmRelease can have Flux keep them with the release
		secrets, err = kubeapi.List[corev1.Secret](ctx, k.Client, deployed, k.CoreV1().Secrets(release.Namespace).List)
	}
	if err != nil {
		return nil, err
	}
	if len(secrets) != 1 {
		return nil, fmt.Errorf("%d Secrets hold a deployed revision of it", len(secrets))
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secrets[0].Data["release"])))
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", secrets[0].Name, err)
	}
	var stored struct {
		Chart  struct{ Values map[string]any }
		Config map[string]any
	}
	const largest = 64 << 20
	if err := json.NewDecoder(io.LimitReader(unpacked, largest)).Decode(&stored); err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", secrets[0].Name, err)
	}
	return &HelmValues{Chart: stored.Chart.Values, User: stored.Config}, nil
}
