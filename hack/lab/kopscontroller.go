package lab

import (
	"context"
	"crypto/x509/pkix"
	"encoding/json"
	"net"
	"os"
	"path"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/pkg/pki"
	"sigs.k8s.io/yaml"
)

const kopsController = "kops-controller"

var controllerImage = regexp.MustCompile(`image: \S*/kops-controller:([0-9.]+)`)

// startKopsController runs stock kops-controller as on a control plane that has all of kops's last update:
// of that release, with its config and RBAC, and with the CA that is now primary. It returns the address that it serves on.
func (l *Lab) startKopsController(services *instanceServices) (process *Process, address string) {
	l.t.Helper()
	addon, found := l.kopsControllerAddon()
	l.need(found, "CreateCluster")
	l.Apply(string(addon))
	ctx, box := context.Background(), l.newSandbox(kopsController)
	box.hostNetwork = true

	configMap, err := l.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, kopsController, metav1.GetOptions{})
	l.check(err)
	var config map[string]any
	l.check(yaml.Unmarshal([]byte(configMap.Data["config.yaml"]), &config))
	server := config["server"].(map[string]any)
	address = net.JoinHostPort(loopback, l.freePorts(1)[0])
	server["Listen"] = address
	data, err := json.Marshal(config)
	l.check(err)
	kubeconfig, err := os.ReadFile(l.KubeconfigFor(metav1.NamespaceSystem, kopsController))
	l.check(err)

	ca, name, keys := l.authority(), l.kopsControllerName(), server["caBasePath"].(string)
	serving := l.issue(ca, pki.IssueCertRequest{Type: "server", Subject: pkix.Name{CommonName: kopsController}, AlternateNames: []string{name}})
	for file, content := range map[string]string{
		"/config.json":                           string(data),
		"/kubeconfig":                            string(kubeconfig),
		server["serverCertificatePath"].(string): l.pem(serving.cert),
		server["serverKeyPath"].(string):         l.pem(serving.key),
		path.Join(keys, caName+".crt"):           l.pem(ca.cert),
		path.Join(keys, caName+".key"):           l.pem(ca.key),
		path.Join(keys, "keypair-ids.yaml"):      caName + `: "` + ca.id + `"`,
		// Leader election reads this, which is why the program needs a file system of its own.
		"/var/run/secrets/kubernetes.io/serviceaccount/" + corev1.ServiceAccountNamespaceKey: metav1.NamespaceSystem,
	} {
		box.writeFile(file, content)
	}

	// An earlier process has left its lease, which this one would have to wait out.
	if err := l.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, "kops-controller-leader", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		l.check(err)
	}
	version := l.KopsControllerVersion
	if version == "" {
		version = KopsVersion(l.find(controllerImage, string(addon), "the image of kops-controller"))
	}
	cmd := l.Tool(kopsController+"-"+version.minor(), "--conf=/config.json")
	cmd.Env["KUBECONFIG"] = "/kubeconfig"
	services.connect(cmd, box)
	process = box.enclose(cmd).Start()
	process.waitFor(func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return process, address
}

func (l *Lab) kopsControllerName() string { return "kops-controller.internal." + l.ClusterName }
