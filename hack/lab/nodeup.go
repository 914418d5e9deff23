package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kops/pkg/wellknownports"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"
)

// A Machine is an instance on which nodeup has finished.
type Machine struct {
	// Nodeup is the release of nodeup that the user data asked for.
	Nodeup KopsVersion
	// KubernetesVersion is that of the kubelet that nodeup installed, such as v1.34.3.
	KubernetesVersion string
	// Kubelet is from the config file that nodeup wrote.
	Kubelet KubeletConfig

	lab  *Lab
	root string
}

// File returns a file that nodeup wrote, by its path on the machine.
func (m *Machine) File(path string) string {
	m.lab.t.Helper()
	data, err := os.ReadFile(filepath.Join(m.root, path))
	m.lab.check(err)
	return string(data)
}

// RunNodeup runs stock nodeup against stock kops-controller, with the user data and the identity of a claim's instance.
// It registers no Node. The error is nodeup's own, for a test that expects one; others want SetUpNode.
func (l *Lab) RunNodeup(claim *karpv1.NodeClaim) (machine *Machine, err error) {
	l.t.Helper()
	l.withKopsController(claim, func(services *instanceServices, controller string) {
		machine, err = l.runNodeup(claim, services, controller)
	})
	return machine, err
}

// withKopsController runs kops-controller and the services around a claim's instance for as long as use takes.
func (l *Lab) withKopsController(claim *karpv1.NodeClaim, use func(services *instanceServices, address string)) {
	l.t.Helper()
	services := l.startInstanceServices(claim)
	defer services.stop()
	controller, address := l.startKopsController(services)
	defer controller.Stop()
	use(services, address)
}

// instanceProfile comes from the claim's class, because moto drops it from the instances of a fleet.
func (l *Lab) instanceProfile(claim *karpv1.NodeClaim) string {
	l.t.Helper()
	l.need(l.Dynamic != nil, "StartKubernetes")
	classes := schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
	class, err := l.Dynamic.Resource(classes).Get(context.Background(), claim.Spec.NodeClassRef.Name, metav1.GetOptions{})
	l.check(err)
	profile, _, err := unstructured.NestedString(class.Object, "status", "instanceProfile")
	l.check(err)
	return profile
}

var (
	bootGroup      = regexp.MustCompile(`(?m)^InstanceGroupName: "?([^"\s]+)`)
	kubeletRelease = regexp.MustCompile(`/release/(v[^/]+)/`)
	// nodeup would retry these for the better part of an hour, and waiting cures none of them.
	lastingFailure = regexp.MustCompile(`(?m)^.*(x509: |network is unreachable|kops-controller returned status code 4).*$`)
	fatalError     = regexp.MustCompile(`error running nodeup: .*`)
)

func (l *Lab) runNodeup(claim *karpv1.NodeClaim, services *instanceServices, controller string) (*Machine, error) {
	l.t.Helper()
	const bootConfigPath = "/opt/kops/conf/kube_env.yaml"
	script := l.nodeupScript(l.UserData(InstanceID(claim)))
	bootConfig := l.bootConfig(script)
	version := KopsVersion(l.find(nodeupRelease, script, "the release of nodeup"))

	box, searchPath := l.newMachine()
	box.writeFile(bootConfigPath, services.withStandInHash(bootConfig, l.nodeConfig(bootConfig)))
	port := strconv.Itoa(wellknownports.KopsControllerPort)
	box.forwards[net.JoinHostPort(loopback, port)] = controller
	for _, nic := range l.loadBalancerInterfaces() {
		box.forwards[net.JoinHostPort(*nic.PrivateIpAddress, port)] = controller
	}
	cmd := l.Tool("nodeup-"+version.minor(), "--conf="+bootConfigPath, "--retries=0", "--v=2")
	cmd.Env["PATH"] = searchPath
	// nodeup must use the instance's role, which it gets from the metadata service.
	delete(cmd.Env, "AWS_ACCESS_KEY_ID")
	delete(cmd.Env, "AWS_SECRET_ACCESS_KEY")
	services.connect(cmd, box)
	if err := l.awaitNodeup(box.enclose(cmd).Start()); err != nil {
		return nil, fmt.Errorf("nodeup %s on %s: %w", version, InstanceID(claim), err)
	}

	machine := &Machine{Nodeup: version, lab: l, root: box.root}
	machine.KubernetesVersion = l.find(kubeletRelease, machine.File("/usr/local/bin/kubelet"), "the kubelet's release")
	l.check(yaml.Unmarshal([]byte(machine.File("/var/lib/kubelet/kubelet.conf")), &machine.Kubelet))
	return machine, nil
}

// nodeConfig returns what the state store has for the group that a boot config names.
func (l *Lab) nodeConfig(bootConfig string) []byte {
	l.t.Helper()
	config, _ := l.ReadS3(l.ConfigBase() + "/igconfig/node/" + l.find(bootGroup, bootConfig, "the group") + "/" + nodeConfigFile)
	return config
}

func (l *Lab) awaitNodeup(nodeup *Process) error {
	l.t.Helper()
	defer nodeup.Stop()
	Eventually(l.t, "nodeup to finish", func() error {
		if nodeup.Running() && !lastingFailure.MatchString(nodeup.Log()) {
			return errors.New("it is running")
		}
		return nil
	})
	// The exit status does not tell, since it is 0 too when kops-controller turns away a node that it knows.
	log := nodeup.Log()
	if strings.HasSuffix(log, "\nsuccess") {
		return nil
	}
	for _, failure := range []*regexp.Regexp{fatalError, lastingFailure} {
		if line := failure.FindString(log); line != "" {
			return errors.New(line)
		}
	}
	l.t.Fatalf("lab: nodeup stopped without a result:\n%s", tail(log))
	return nil
}

// newMachine returns a sandbox with as much of Ubuntu as nodeup needs, and the PATH inside it.
func (l *Lab) newMachine() (box *sandbox, searchPath string) {
	l.t.Helper()
	box = l.newSandbox("machine")
	box.writeFile("/etc/os-release", "ID=ubuntu\nVERSION_ID=\"24.04\"\n")
	box.writeFile("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n")
	box.writeFile("/etc/group", "root:x:0:\n")
	box.writeFile("/etc/hosts", loopback+" localhost "+l.kopsControllerName()+"\n")
	for _, name := range []string{"apt-get", "ctr", "dpkg-query", "modprobe", "sysctl", "systemctl"} {
		box.writeFile("/sbin/"+name, "#!/bin/sh\n")
	}
	box.programs, searchPath = []string{"/bin/sh"}, "/sbin"
	for _, name := range []string{"tar", "gzip"} {
		program, err := exec.LookPath(name)
		l.check(err)
		box.programs, searchPath = append(box.programs, program), searchPath+":"+filepath.Dir(program)
	}
	return box, searchPath
}
