package lab

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// This file does with nodeup's files what a kubelet would do with them to register its Node.

// KubeletConfig is the part of a KubeletConfiguration that the lab reads.
type KubeletConfig struct {
	ProviderID         string
	RegisterWithTaints []corev1.Taint
	FeatureGates       map[string]bool
	FailSwapOn         *bool
	MemorySwap         struct{ SwapBehavior string }
	MaxPods            int64
	KubeReserved       corev1.ResourceList
	SystemReserved     corev1.ResourceList
	EvictionHard       map[string]string
}

var nodeLabelsFlag = regexp.MustCompile(`--node-labels=([^\s"]*)`)

// kubeletClient has the certificate that kops-controller gave the machine, and the CA that nodeup trusts.
func (m *Machine) kubeletClient() (client kubernetes.Interface, nodeName string) {
	l := m.lab
	l.t.Helper()
	written, err := clientcmd.RESTConfigFromKubeConfig([]byte(m.File("/var/lib/kubelet/kubeconfig")))
	l.check(err)
	config := rest.CopyConfig(l.RESTConfig)
	config.CAData, config.CertData, config.KeyData = written.CAData, written.CertData, written.KeyData
	client, err = kubernetes.NewForConfig(config)
	l.check(err)

	block, _ := pem.Decode(written.CertData)
	certificate, err := x509.ParseCertificate(block.Bytes)
	l.check(err)
	return client, strings.TrimPrefix(certificate.Subject.CommonName, "system:node:")
}

// node returns the Node that the kubelet would create on the given hardware. It is not Ready yet.
func (m *Machine) node(name string, hardware corev1.ResourceList) *corev1.Node {
	m.lab.t.Helper()
	own := labels.Set{}
	if flag := nodeLabelsFlag.FindStringSubmatch(m.File("/etc/sysconfig/kubelet")); flag != nil {
		var err error
		own, err = labels.ConvertSelectorToLabelsMap(flag[1])
		m.lab.check(err)
	}
	own[corev1.LabelHostname] = name

	const defaultMaxPods = 110
	capacity := maps.Clone(hardware)
	capacity[corev1.ResourcePods] = *resource.NewQuantity(cmp.Or(m.Kubelet.MaxPods, defaultMaxPods), resource.DecimalSI)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: own},
		Spec:       corev1.NodeSpec{ProviderID: m.Kubelet.ProviderID, Taints: m.Kubelet.RegisterWithTaints},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: m.allocatable(capacity),
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: m.KubernetesVersion},
		},
	}
}

// allocatable is the capacity less the two reservations and the hard eviction thresholds.
func (m *Machine) allocatable(capacity corev1.ResourceList) corev1.ResourceList {
	m.lab.t.Helper()
	signals := map[corev1.ResourceName]string{corev1.ResourceMemory: "memory.available", corev1.ResourceEphemeralStorage: "nodefs.available"}
	allocatable := corev1.ResourceList{}
	for name, total := range capacity {
		left := total.DeepCopy()
		left.Sub(m.Kubelet.KubeReserved[name])
		left.Sub(m.Kubelet.SystemReserved[name])
		threshold := cmp.Or(m.Kubelet.EvictionHard[signals[name]], "0")
		if number, isShare := strings.CutSuffix(threshold, "%"); isShare {
			percent, err := strconv.ParseFloat(number, 64)
			m.lab.check(err)
			threshold = strconv.FormatFloat(float64(total.Value())*percent/100, 'f', 0, 64)
		}
		margin, err := resource.ParseQuantity(threshold)
		m.lab.check(err)
		left.Sub(margin)
		allocatable[name] = left
	}
	return allocatable
}
