package lab

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// This file serves what kops's programs expect to find around an EC2 instance.

// instanceServices are two servers on loopback, for the set-up of one node.
type instanceServices struct {
	// plain has the instance's metadata, and the downloads.
	plain *httptest.Server
	// aws is moto behind TLS, which kops-controller insists on for STS.
	aws *httptest.Server
	// files has the downloads that are real, by a part of their source. All others are stand-ins.
	files sync.Map
}

func (l *Lab) startInstanceServices(claim *karpv1.NodeClaim) *instanceServices {
	l.t.Helper()
	s, mux := &instanceServices{}, l.metadata(l.Instance(InstanceID(claim)), l.instanceProfile(claim))
	mux.HandleFunc("GET "+downloadsPath, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(s.download(strings.TrimPrefix(r.URL.Path, downloadsPath)))
	})
	moto, err := url.Parse(l.AWSEndpoint)
	l.check(err)

	s.plain = httptest.NewServer(mux)
	s.aws = httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(moto) },
		Transport:      direct.Transport,
		ModifyResponse: s.rewriteNodeConfig,
		// The caller's own log gets the reason. The default prints it, also for a caller that was merely stopped.
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	})
	return s
}

func (s *instanceServices) stop() {
	s.plain.Close()
	s.aws.Close()
}

// environment points a program at the services. It has writeFile put their certificate where the program will look.
func (s *instanceServices) environment(writeFile func(path, content string)) map[string]string {
	const trusted = "/etc/ssl/certs/lab.pem"
	writeFile(trusted, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.aws.Certificate().Raw})))
	return map[string]string{
		"SSL_CERT_FILE":    trusted,
		"AWS_ENDPOINT_URL": s.aws.URL,
		"S3_ENDPOINT":      s.aws.URL,

		"AWS_EC2_METADATA_SERVICE_ENDPOINT": s.plain.URL,
		"AWS_EC2_METADATA_DISABLED":         "false",
	}
}

// connect points a program that will run in a sandbox at the services.
func (s *instanceServices) connect(cmd *Command, box *sandbox) {
	maps.Copy(cmd.Env, s.environment(box.writeFile))
	if !box.hostNetwork {
		for _, server := range []*httptest.Server{s.plain, s.aws} {
			address := server.Listener.Addr().String()
			box.forwards[address] = address
		}
	}
}

// metadata answers as EC2's metadata service does for an instance outside an Auto Scaling group.
func (l *Lab) metadata(instance ec2types.Instance, profile string) *http.ServeMux {
	l.t.Helper()
	ctx, id := context.Background(), aws.ToString(instance.InstanceId)
	described, err := iam.NewFromConfig(l.aws()).GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &profile})
	l.check(err)
	role := described.InstanceProfile.Roles[0]
	// EC2 names the session after the instance, which is how kops-controller knows who is asking.
	session, err := sts.NewFromConfig(l.aws()).AssumeRole(ctx, &sts.AssumeRoleInput{RoleArn: role.Arn, RoleSessionName: &id})
	l.check(err)
	asJSON := func(document map[string]any) string {
		data, err := json.Marshal(document)
		l.check(err)
		return string(data)
	}

	answers := map[string]string{
		"dynamic/instance-identity/document": asJSON(map[string]any{
			"region": Region, "availabilityZone": instance.Placement.AvailabilityZone, "instanceId": id,
		}),
		"meta-data/instance-id":               id,
		"meta-data/instance-type":             string(instance.InstanceType),
		"meta-data/local-ipv4":                aws.ToString(instance.PrivateIpAddress),
		"meta-data/local-hostname":            aws.ToString(instance.PrivateDnsName),
		"meta-data/iam/security-credentials/": *role.RoleName,
		"meta-data/iam/security-credentials/" + *role.RoleName: asJSON(map[string]any{
			"Code": "Success", "AccessKeyId": session.Credentials.AccessKeyId, "SecretAccessKey": session.Credentials.SecretAccessKey,
			"Token": session.Credentials.SessionToken, "Expiration": session.Credentials.Expiration,
		}),
	}
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		_, _ = io.WriteString(w, "token")
	})
	mux.HandleFunc("GET /latest/{name...}", func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.PathValue("name")]
		if !known {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answer)
	})
	return mux
}
