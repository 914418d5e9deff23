package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// This file serves what kops's programs expect to find around an EC2 instance.

// instanceServices are two servers on loopback, for the set-up of one node.
type instanceServices struct {
	// plain has the instance's metadata, and the downloads.
	plain *httptest.Server
	// aws is moto behind TLS, which kops-controller insists on for STS.
	aws *httptest.Server
}

func (l *Lab) startInstanceServices(instance ec2types.Instance, profile string) *instanceServices {
	l.t.Helper()
	mux := l.metadata(instance, profile)
	mux.HandleFunc("GET "+downloadsPath, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(standInDownload(strings.TrimPrefix(r.URL.Path, downloadsPath)))
	})
	moto, err := url.Parse(l.AWSEndpoint)
	l.check(err)

	s := &instanceServices{plain: httptest.NewServer(mux)}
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

// connect points a program that will run in a sandbox at the services.
func (s *instanceServices) connect(cmd *Command, box *sandbox) {
	const trusted = "/etc/ssl/certs/lab.pem"
	box.writeFile(trusted, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.aws.Certificate().Raw})))
	cmd.Env["SSL_CERT_FILE"] = trusted
	cmd.Env["AWS_ENDPOINT_URL"], cmd.Env["S3_ENDPOINT"] = s.aws.URL, s.aws.URL
	cmd.Env["AWS_EC2_METADATA_SERVICE_ENDPOINT"], cmd.Env["AWS_EC2_METADATA_DISABLED"] = s.plain.URL, "false"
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

const (
	downloadsPath  = "/downloads/"
	nodeConfigFile = "nodeupconfig.yaml"
)

// A download in a node config is a digest and a list of mirrors.
var download = regexp.MustCompile(`[0-9a-f]{64}@https?://([^,\s]+)\S*`)

// withStandIns returns a node config whose downloads, such as the kubelet, are the lab's stand-ins.
func (s *instanceServices) withStandIns(nodeConfig []byte) []byte {
	return download.ReplaceAllFunc(nodeConfig, func(entry []byte) []byte {
		source := string(download.FindSubmatch(entry)[1])
		return fmt.Appendf(nil, "%x@%s", sha256.Sum256(standInDownload(source)), s.plain.URL+downloadsPath+source)
	})
}

// rewriteNodeConfig applies withStandIns to a node config on its way out of S3, so that the state store stays as kops wrote it.
func (s *instanceServices) rewriteNodeConfig(response *http.Response) error {
	if path.Base(response.Request.URL.Path) != nodeConfigFile || response.StatusCode != http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	stored, err := io.ReadAll(response.Body)
	config := s.withStandIns(stored)
	// The other headers go, because they hold checksums of the stored file.
	response.Header = http.Header{"Content-Length": {strconv.Itoa(len(config))}}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(config)), int64(len(config))
	return err
}

// withStandInHash corrects a boot config for withStandIns. A hash that fits the stored node config
// then fits the served one, and any other hash stays wrong.
func (s *instanceServices) withStandInHash(bootConfig string, storedNodeConfig []byte) string {
	hash := func(config []byte) string {
		sum := sha256.Sum256(config)
		return base64.StdEncoding.EncodeToString(sum[:])
	}
	return strings.ReplaceAll(bootConfig, hash(storedNodeConfig), hash(s.withStandIns(storedNodeConfig)))
}

// standInDownload is a file that holds its own source, or for containerd an archive of empty programs.
func standInDownload(source string) []byte {
	if !strings.HasSuffix(source, ".tar.gz") && !strings.HasSuffix(source, ".tgz") {
		return []byte(source)
	}
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	// Writing to memory cannot fail.
	for _, name := range []string{"bin/containerd", "bin/ctr"} {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755})
	}
	_, _ = archive.Close(), compressed.Close()
	return data.Bytes()
}
