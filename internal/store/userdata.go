package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kops/util/pkg/vfs"
)

// The files that kops writes for each group.
const (
	nodeConfigFile = "nodeupconfig.yaml"
	nodeScriptFile = "nodeupscript.sh"
)

var (
	configHashLine = regexp.MustCompile(`(?m)^NodeupConfigHash: "?([A-Za-z0-9+/=]+)`)
	groupNameLine  = regexp.MustCompile(`(?m)^InstanceGroupName: "?([^"\s]+)`)
	// With compressUserData, the script unpacks the boot config that holds those lines.
	packedConfig = regexp.MustCompile(`echo "([A-Za-z0-9+/=]+)" \| base64 -d \| gzip -d > conf/kube_env\.yaml`)
)

func (c *Cluster) groupFile(group, name string) vfs.Path {
	return c.ConfigBase.Join("igconfig", "node", group, name)
}

// NodeScript returns the script that kops wrote for a group with `manager: Karpenter`, or nil.
func (c *Cluster) NodeScript(ctx context.Context, group string) ([]byte, error) {
	return ReadIfExists(ctx, c.groupFile(group, nodeScriptFile))
}

// CheckUserData reports whether a node of the group can boot from userData: nodeup stops unless the
// group's config has the hash that its script names. A script that is not kops's passes.
func (c *Cluster) CheckUserData(ctx context.Context, group, userData string) (fresh bool, err error) {
	want := bootSetting(userData, configHashLine)
	if want == "" {
		return true, nil
	}
	config, err := ReadIfExists(ctx, c.groupFile(group, nodeConfigFile))
	if err != nil {
		return false, err
	}
	sum := sha256.Sum256(config)
	return base64.StdEncoding.EncodeToString(sum[:]) == want, nil
}

// StaleClasses names the node classes among objects from which no node can boot any more.
func (c *Cluster) StaleClasses(ctx context.Context, objects []*unstructured.Unstructured) ([]string, error) {
	var stale []string
	for _, object := range objects {
		if object.GetKind() != "EC2NodeClass" {
			continue
		}
		userData, _, _ := unstructured.NestedString(object.Object, "spec", "userData")
		fresh, err := c.CheckUserData(ctx, bootSetting(userData, groupNameLine), userData)
		if err != nil {
			return nil, err
		}
		if !fresh {
			stale = append(stale, object.GetName())
		}
	}
	return stale, nil
}

// bootSetting returns what line captures in the boot config of kops's script.
func bootSetting(userData string, line *regexp.Regexp) string {
	if match := packedConfig.FindStringSubmatch(userData); match != nil {
		if config, err := DecodeUserData(match[1]); err == nil {
			userData = config
		}
	}
	if match := line.FindStringSubmatch(userData); match != nil {
		return match[1]
	}
	return ""
}

// DecodeUserData undoes base64, and gzip if that lies under it.
func DecodeUserData(encoded string) (string, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", err
	}
	if unpacked, notGzip := gzip.NewReader(bytes.NewReader(data)); notGzip == nil {
		data, err = io.ReadAll(unpacked)
	}
	return string(data), err
}
