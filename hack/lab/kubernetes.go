package lab

import (
	"context"
	"crypto/x509/pkix"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/kops/pkg/pki"
)

// kubernetesService is the address at which pods look for the API server.
const kubernetesService = "100.64.0.1"

// StartKubernetes starts etcd and kube-apiserver, and writes the kubeconfig that Env names.
// But for the server's address, that is what kops export kubeconfig --admin would write:
// it has kops's context and TLS server name and, after CreateCluster, the cluster's own CA.
func (l *Lab) StartKubernetes() {
	l.t.Helper()
	// No controller makes the default service account, or lifts a new node's not-ready taint.
	l.startKubernetes("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
}

// StartKubernetesForVM is StartKubernetes with all that a real kubelet needs to get pods:
// the default admission plugins, the scheduler, and the controllers of nodes, service accounts and workloads.
func (l *Lab) StartKubernetesForVM() {
	l.t.Helper()
	l.startKubernetes()
	l.StartScheduler()
	l.StartControllers("nodelifecycle", "serviceaccount", "root-ca-cert-publisher", "deployment", "replicaset", "cronjob", "job", "garbagecollector")
	Eventually(l.t, "the default service account", func() error {
		_, err := l.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(context.Background(), "default", metav1.GetOptions{})
		return err
	})
}

func (l *Lab) startKubernetes(serverFlags ...string) {
	l.t.Helper()
	ca := l.authority()
	admin := l.issue(ca, pki.IssueCertRequest{Type: "client", Subject: pkix.Name{CommonName: "kubecfg", Organization: []string{"system:masters"}}})
	ports := l.freePorts(3)
	l.RESTConfig = &rest.Config{
		Host:  "https://" + loopback + ":" + ports[0],
		QPS:   -1,
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: "api.internal." + l.ClusterName,
			CAData:     []byte(l.pem(ca.cert)),
			CertData:   []byte(l.pem(admin.cert)),
			KeyData:    []byte(l.pem(admin.key)),
		},
	}
	var err error
	l.Kube, err = kubernetes.NewForConfig(l.RESTConfig)
	l.check(err)
	l.Dynamic, err = dynamic.NewForConfig(l.RESTConfig)
	l.check(err)
	l.writeKubeconfig(l.Env["KUBECONFIG"], "", &clientcmdapi.AuthInfo{
		ClientCertificateData: l.RESTConfig.CertData,
		ClientKeyData:         l.RESTConfig.KeyData,
	})

	l.startAPIServer(ca, ports[0], l.startEtcd(ports[1], ports[2]), serverFlags)
	l.applyIdentity()
}

func (l *Lab) startEtcd(clientPort, peerPort string) (url string) {
	l.t.Helper()
	client, peer := "http://"+loopback+":"+clientPort, "http://"+loopback+":"+peerPort
	l.Tool("etcd",
		"--data-dir="+l.tempDir("etcd"),
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--unsafe-no-fsync", "--logger=zap", "--log-level=error",
	).Start().waitFor(answers(client + "/health"))
	return client
}

func (l *Lab) startAPIServer(ca keypair, port, etcd string, flags []string) {
	l.t.Helper()
	name := l.RESTConfig.ServerName
	serving := l.issue(ca, pki.IssueCertRequest{Type: "server", Subject: pkix.Name{CommonName: name}, AlternateNames: []string{name, loopback, kubernetesService}})
	key := l.WriteFile("pki/server.key", l.pem(serving.key))
	server := l.Tool("kube-apiserver",
		"--etcd-servers="+etcd,
		"--bind-address="+loopback, "--advertise-address="+loopback, "--secure-port="+port,
		"--tls-cert-file="+l.WriteFile("pki/server.crt", l.pem(serving.cert)), "--tls-private-key-file="+key,
		"--client-ca-file="+l.WriteFile("pki/ca.crt", l.pem(ca.cert)),
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--service-account-issuer=https://"+name, "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--service-cluster-ip-range=100.64.0.0/13",
		"--endpoint-reconciler-type=none", // Loopback is no valid endpoint.
		"--watch-cache=false",             // It needs progress notices, which this etcd does not send.
	)
	server.Args = append(server.Args, flags...)
	server.Start().waitFor(func() error {
		ctx := context.Background()
		if err := l.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		for _, namespace := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
			if _, err := l.Kube.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}

// StartControllers runs the named controllers of kube-controller-manager, such as "garbagecollector" or "disruption".
func (l *Lab) StartControllers(names ...string) *Process {
	l.t.Helper()
	l.need(l.Kube != nil, "StartKubernetes")
	return l.Tool("kube-controller-manager",
		"--kubeconfig="+l.Env["KUBECONFIG"], "--controllers="+strings.Join(names, ","), "--leader-elect=false", "--secure-port=0",
	).Start()
}

// Kubectl prepares a run of kubectl as the administrator.
func (l *Lab) Kubectl(args ...string) *Command {
	l.t.Helper()
	l.need(l.Kube != nil, "StartKubernetes")
	return l.Tool("kubectl", args...)
}

// Field reads a JSONPath of an object, such as deployment/karpenter, which is in kube-system or in no namespace.
func (l *Lab) Field(object, jsonPath string) string {
	l.t.Helper()
	return l.Kubectl("get", "--namespace", "kube-system", object, "--show-managed-fields", "-o", "jsonpath="+jsonPath).MustRun().Stdout
}

// Apply applies YAML with kubectl.
func (l *Lab) Apply(manifest string) {
	l.t.Helper()
	cmd := l.Kubectl("apply", "--server-side", "--force-conflicts", "-f", "-")
	cmd.Stdin = manifest
	cmd.MustRun()
}

// KubeconfigFor returns the path of a kubeconfig that has the rights of a ServiceAccount and no others.
func (l *Lab) KubeconfigFor(namespace, serviceAccount string) string {
	l.t.Helper()
	token, err := l.kube().CoreV1().ServiceAccounts(namespace).CreateToken(context.Background(), serviceAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	l.check(err)
	path := filepath.Join(l.tempDir(serviceAccount), "kubeconfig")
	l.writeKubeconfig(path, namespace, &clientcmdapi.AuthInfo{Token: token.Status.Token})
	return path
}

func (l *Lab) writeKubeconfig(path, namespace string, user *clientcmdapi.AuthInfo) {
	l.t.Helper()
	name, server := l.ClusterName, l.RESTConfig
	l.check(clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server.Host, TLSServerName: server.ServerName, CertificateAuthorityData: server.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
	}, path))
}

func (l *Lab) kube() kubernetes.Interface {
	l.t.Helper()
	l.need(l.Kube != nil, "StartKubernetes")
	return l.Kube
}
