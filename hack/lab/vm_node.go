package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/pkg/wellknownports"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// This file makes a node of a virtual machine: it runs the instance's user data, and stands in for the addons that a node waits for.

// ForVM turns off in one of the lab's specs what a virtual machine cannot reach: EC2's time service, and the image of kube-proxy.
func (l *Lab) ForVM(spec string) string {
	l.t.Helper()
	const line = "\n  cloudProvider: aws\n"
	return l.Edited(spec, line, line+"  ntp: {managed: false}\n  kubeProxy: {enabled: false}\n")
}

// BootVM boots the instance of a launched claim with its user data, and returns once Karpenter has initialised the Node.
// The cluster must be one of kops 1.37, with ForVM and VMGateway, and on StartKubernetesForVM.
func (l *Lab) BootVM(claim *karpv1.NodeClaim) *VM {
	l.t.Helper()
	instance := l.Instance(InstanceID(claim))
	vm := &VM{Name: InstanceID(claim), lab: l, guest: l.Tool("guest").Path, address: *instance.PrivateIpAddress}
	vm.services = l.startInstanceServices(claim)
	l.t.Cleanup(vm.services.stop)
	vm.offerPrograms()

	forwards := map[string]string{"443": strings.TrimPrefix(l.RESTConfig.Host, "https://")}
	vm.kopsController, forwards[strconv.Itoa(wellknownports.KopsControllerPort)] = l.startKopsController(vm.services)
	for _, url := range []string{l.AWSEndpoint, vm.services.aws.URL, vm.services.plain.URL} {
		forwards[portOf(url)] = loopback + ":" + portOf(url)
	}
	vm.powerOn(instance, claim.Status.Capacity.StorageEphemeral().Value(), forwards)

	vm.runUserData()
	vm.importImage("registry.k8s.io/pause:3.10.1", []string{vm.program("busybox"), "sleep", "inf"}, nil)
	vm.importImage(BusyboxImage, []string{vm.program("busybox")}, nil)
	vm.actAsCloudController()
	vm.actAsCNI()
	vm.waitForNode("Karpenter to initialise", initialised)
	return vm
}

func portOf(url string) string { return url[strings.LastIndex(url, ":")+1:] }

// offerPrograms has the lab serve real programs for the downloads that a kubelet needs.
func (vm *VM) offerPrograms() {
	l := vm.lab
	l.t.Helper()
	containerd := map[string][]byte{}
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		containerd["bin/"+name] = l.readFile(filepath.Join(filepath.Dir(l.Tool("containerd").Path), name))
	}
	for source, content := range map[string][]byte{
		"amd64/nodeup":  []byte(l.Tool("xz", "-0", "--threads=0", "--stdout", l.Tool("nodeup-"+Kops137.minor()).Path).MustRun().Stdout),
		"amd64/kubelet": l.readFile(vm.program("kubelet")),
		"runc.amd64":    l.readFile(vm.program("runc")),
		"/containerd-":  gzipped(tarOf(containerd)),
	} {
		vm.services.files.Store(source, content)
	}
}

var nodeupDownload = regexp.MustCompile(`(?m)^NODEUP_URL_AMD64=.*\nNODEUP_HASH_AMD64=.*$`)

// runUserData runs kops's script as cloud-init would, and waits for nodeup. Only the downloads in it are changed.
// The script asks the metadata service for nothing, since nodeup does not come from S3.
func (vm *VM) runUserData() {
	l := vm.lab
	l.t.Helper()
	const source = "amd64/nodeup.xz"
	script := l.nodeupScript(l.UserData(vm.Name))
	l.Equal("the release of nodeup", Kops137, KopsVersion(l.find(nodeupRelease, script, "the release of nodeup")))
	script = vm.services.withStandInHash(script, l.nodeConfig(l.bootConfig(script)))
	script = nodeupDownload.ReplaceAllLiteralString(script,
		fmt.Sprintf("NODEUP_URL_AMD64=%s\nNODEUP_HASH_AMD64=%x", vm.services.downloadURL(source), sha256.Sum256(vm.services.download(source))))

	vm.writeFile("/etc/environment", strings.Join(environ(vm.services.environment(vm.writeFile)), "\n"))
	vm.writeFile("/var/lib/user-data", script)
	vm.Run("chmod +x /var/lib/user-data; set -a; . /etc/environment; /var/lib/user-data")
	vm.waitUntilBooted()
}

// waitUntilBooted waits until systemd has nothing left to start, so nodeup too has finished.
func (vm *VM) waitUntilBooted() {
	vm.lab.t.Helper()
	vm.Run(`while [[ $(systemctl list-jobs --no-legend) ]]; do sleep 3; done; systemctl is-active kubelet.service`)
}

// actAsCloudController gives the Node its address and lifts the taint that waits for that.
func (vm *VM) actAsCloudController() {
	l := vm.lab
	l.t.Helper()
	ctx, nodes := context.Background(), l.Kube.CoreV1().Nodes()
	vm.waitForNode("the kubelet to register", func(node *corev1.Node) (err error) {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: vm.address}}
		if node, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
		})
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

// actAsCNI gives pods a network of the node's own. The Node is not Ready before that.
func (vm *VM) actAsCNI() {
	vm.lab.t.Helper()
	vm.Run("mkdir -p /opt/cni/bin; ln -s /usr/lib/cni/* /opt/cni/bin/")
	vm.writeFile("/etc/cni/net.d/lab.conflist", `{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipMasq": true,
		"ipam": {"type": "host-local", "subnet": "100.96.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`)
}

// Reboot restarts the machine, and returns once its kubelet reports the new boot as Ready.
func (vm *VM) Reboot() {
	vm.lab.t.Helper()
	last := vm.Run(readBootID)
	vm.Run("systemd-run --on-active=2 --timer-property=AccuracySec=1 systemctl reboot")
	vm.waitForBoot(last)
	vm.waitUntilBooted()
	boot := strings.TrimSpace(vm.Run(readBootID))
	vm.waitForNode("the new boot of", func(node *corev1.Node) error {
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !ready || node.Status.NodeInfo.BootID != boot {
			return errors.New("it is not Ready")
		}
		return nil
	})
}

// PoseAsControlPlane gives the Node the label that the pods of the control plane select.
// It stops kops-controller, which would take that away again.
func (vm *VM) PoseAsControlPlane() {
	vm.lab.t.Helper()
	vm.kopsController.Stop()
	vm.lab.Kubectl("label", "node", vm.Name, "node-role.kubernetes.io/control-plane=").MustRun()
}

// Node returns the machine's Node as it is now.
func (vm *VM) Node() *corev1.Node {
	vm.lab.t.Helper()
	node, err := vm.lab.Kube.CoreV1().Nodes().Get(context.Background(), vm.Name, metav1.GetOptions{})
	vm.lab.check(err)
	return node
}

func (vm *VM) waitForNode(what string, check func(*corev1.Node) error) {
	vm.lab.t.Helper()
	vm.lab.waitForNode(vm.Name, VMPatience, what, check)
}
