package lab

import (
	"context"
	"crypto/x509/pkix"

	"k8s.io/kops/pkg/apis/kops/v1alpha2"
	"k8s.io/kops/pkg/pki"
	"sigs.k8s.io/yaml"
)

const caName = "kubernetes-ca"

// A keypair is a certificate with its key. That of an authority is also a pki.Keystore.
type keypair struct {
	cert *pki.Certificate
	key  *pki.PrivateKey
	id   string // in kops's keyset, if it is from there
}

func (k keypair) FindPrimaryKeypair(context.Context, string) (*pki.Certificate, *pki.PrivateKey, error) {
	return k.cert, k.key, nil
}

// authority returns the CA that kops made for the cluster, or a new one if there is no cluster.
func (l *Lab) authority() keypair {
	l.t.Helper()
	var keyset v1alpha2.Keyset
	if l.AWSEndpoint != "" {
		data, _ := l.ReadS3(l.ConfigBase() + "/pki/private/" + caName + "/keyset.yaml")
		l.check(yaml.Unmarshal(data, &keyset))
	}
	for _, item := range keyset.Spec.Keys {
		if item.Id == keyset.Spec.PrimaryID {
			cert, err := pki.ParsePEMCertificate(item.PublicMaterial)
			l.check(err)
			key, err := pki.ParsePEMPrivateKey(item.PrivateMaterial)
			l.check(err)
			return keypair{cert: cert, key: key, id: item.Id}
		}
	}
	return l.issue(nil, pki.IssueCertRequest{Type: "ca", Subject: pkix.Name{CommonName: caName}})
}

func (l *Lab) issue(ca pki.Keystore, request pki.IssueCertRequest) keypair {
	l.t.Helper()
	request.Signer = caName
	cert, key, _, err := pki.IssueCert(context.Background(), &request, ca)
	l.check(err)
	return keypair{cert: cert, key: key}
}

func (l *Lab) pem(material interface{ AsString() (string, error) }) string {
	l.t.Helper()
	text, err := material.AsString()
	l.check(err)
	return text
}
