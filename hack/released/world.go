package released

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/cloud"
)

// The names are spelled out, because clusters in the field carry them.
const (
	clusterName    = "pinned.example.com"
	publishedDir   = clusterName + "/addons/kops-karpenter/"
	publishedURL   = "s3://state/" + publishedDir
	additionalFile = clusterName + "/clusteraddons/default"
	ourRole        = clusterName + "-karpenter"
	kopsRole       = "karpenter.kube-system.sa." + clusterName
)

// A world is what a user has: a working folder, a state store and an AWS account. There is no kubeconfig.
type world struct {
	t       *testing.T
	program string
	release Release
	cluster cluster

	dir      string
	store    *bucket
	account  *cloudtest.Server
	endpoint string
}

func newWorld(t *testing.T, program string, release Release) *world {
	w := &world{
		t: t, program: program, release: release, dir: t.TempDir(),
		store: &bucket{objects: map[string]string{}}, account: &cloudtest.Server{Account: cloudtest.NewAccount()},
	}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		switch signature := r.Header.Get("Authorization"); {
		case strings.Contains(signature, "/s3/"):
			w.store.ServeHTTP(response, r)
		case strings.Contains(signature, "/ec2/"):
			serveEC2(response, r)
		default:
			w.account.ServeHTTP(response, r)
		}
	}))
	t.Cleanup(server.Close)
	w.endpoint = server.URL
	return w
}

// serveEC2 describes a cluster with one image and one launch template, and no instance that runs.
func serveEC2(w http.ResponseWriter, r *http.Request) {
	answer := map[string]string{
		"DescribeImages":          "<imagesSet><item><imageId>" + image + "</imageId><rootDeviceName>/dev/sda1</rootDeviceName><architecture>x86_64</architecture></item></imagesSet>",
		"DescribeInstanceTypes":   "<instanceTypeSet><item><instanceType>m6i.large</instanceType></item></instanceTypeSet>",
		"DescribeSubnets":         "<subnetSet><item><subnetId>subnet-1</subnetId></item></subnetSet>",
		"DescribeSecurityGroups":  "<securityGroupInfo><item><groupId>sg-1</groupId></item></securityGroupInfo>",
		"DescribeLaunchTemplates": "<launchTemplates><item><launchTemplateName>workers." + clusterName + "</launchTemplateName></item></launchTemplates>",
		"DescribeLaunchTemplateVersions": "<launchTemplateVersionSet><item><launchTemplateData><userData>" +
			base64.StdEncoding.EncodeToString([]byte(userData())) + "</userData></launchTemplateData></item></launchTemplateVersionSet>",
	}[r.FormValue("Action")]
	_, _ = fmt.Fprintf(w, "<Response>%s</Response>", answer)
}

// run runs a command line, and returns its exit status and all that it printed.
func (w *world) run(line string) (status int, output string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), w.program, strings.Fields(line)...)
	cmd.Dir = w.dir
	cmd.Env = []string{
		"HOME=" + w.dir, "PATH=" + os.Getenv("PATH"), "KOPS_STATE_STORE=s3://state", "KOPS_CLUSTER_NAME=" + clusterName,
		"AWS_ENDPOINT_URL=" + w.endpoint, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
		"S3_ENDPOINT=" + w.endpoint, "S3_ACCESS_KEY_ID=test", "S3_SECRET_ACCESS_KEY=test",
		"HTTP_PROXY=" + w.endpoint, "HTTPS_PROXY=" + w.endpoint,
	}
	printed, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		check(w.t, err)
	}
	return cmd.ProcessState.ExitCode(), string(printed)
}

func (w *world) expect(want int, line string) {
	w.t.Helper()
	if status, output := w.run(line); status != want {
		w.t.Fatalf("kops-karpenter %s: the exit status is %d, want %d:\n%s", line, status, want, output)
	}
}

func (w *world) write(name, content string) {
	w.t.Helper()
	file := filepath.Join(w.dir, name)
	check(w.t, os.MkdirAll(filepath.Dir(file), 0o755))
	check(w.t, os.WriteFile(file, []byte(content), 0o644))
}

func (w *world) writeConfig(spec string) {
	w.write("addon.yaml", "apiVersion: kops-karpenter/v1alpha1\nkind: KarpenterAddon\nspec:\n"+spec)
}

// resources names all that the account holds.
func (w *world) resources() []string {
	ctx, aws := w.t.Context(), w.account.Account.Clients()
	var names []string
	for _, url := range cloudtest.Must(aws.SQS.ListQueues(ctx, &sqs.ListQueuesInput{})).QueueUrls {
		names = append(names, "queue "+path.Base(url))
	}
	for in, more := (&eventbridge.ListRulesInput{}), true; more; more = in.NextToken != nil {
		page := cloudtest.Must(aws.EventBridge.ListRules(ctx, in))
		in.NextToken = page.NextToken
		for _, rule := range page.Rules {
			names = append(names, "rule "+*rule.Name)
		}
	}
	for pages := iam.NewListPoliciesPaginator(aws.IAM, &iam.ListPoliciesInput{}); pages.HasMorePages(); {
		for _, policy := range cloudtest.Must(pages.NextPage(ctx)).Policies {
			names = append(names, "managed policy "+*policy.PolicyName)
		}
	}
	for _, role := range []string{ourRole, kopsRole} {
		if _, err := aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: &role}); !cloud.IsNotFound(err) {
			names = append(names, "role "+role)
			for _, policy := range w.inlinePolicies(role) {
				names = append(names, "inline policy "+policy+" of "+role)
			}
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) inlinePolicies(role string) (names []string) {
	for pages := iam.NewListRolePoliciesPaginator(w.account.Account.Clients().IAM, &iam.ListRolePoliciesInput{RoleName: &role}); pages.HasMorePages(); {
		names = append(names, cloudtest.Must(pages.NextPage(w.t.Context())).PolicyNames...)
	}
	return names
}
