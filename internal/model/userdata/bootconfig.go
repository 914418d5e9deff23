// Package userdata reads and rewrites the script with which kops boots a node, and tells whether a copy of it is stale.
package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// kops's script writes a small file for nodeup, the boot config, in one of two ways.
const (
	bootConfigEnd   = "__EOF_KUBE_ENV"
	bootConfigStart = "cat > conf/kube_env.yaml << '" + bootConfigEnd + "'\n"
)

var (
	plainBootConfig = regexp.MustCompile(`(?s)` + regexp.QuoteMeta(bootConfigStart) + `(.*?\n)` + bootConfigEnd)
	// This is the way with compressUserData.
	packedBootConfig = regexp.MustCompile(`echo "([A-Za-z0-9+/=]+)" \| base64 -d \| gzip -d > conf/kube_env\.yaml`)

	groupLine = regexp.MustCompile(`(?m)^InstanceGroupName: "?([^"\s]+)`)
	hashLine  = regexp.MustCompile(`(?m)^(# )?NodeupConfigHash: "?([A-Za-z0-9+/=]+)`)
)

// A BootConfig is what user data tells nodeup. It is zero for user data that has no script of kops's.
type BootConfig struct {
	// Group is the InstanceGroup that the script was written for.
	Group string
	// hash is that of the group's node config at the time. If hashChecked, nodeup refuses any other config.
	hash        string
	hashChecked bool
	controlPlane
}

// controlPlane says how a node finds the control plane and trusts it. The names are kops's.
type controlPlane struct {
	APIServerIPs []string
	// ConfigServer is kops-controller. It has no servers where nodes read their config from the state store.
	ConfigServer struct {
		Servers        []string
		CACertificates string
	}
}

// ReadBootConfig finds the boot config in user data, which may be MIME parts of which kops's script is one.
func ReadBootConfig(userData string) BootConfig {
	var config BootConfig
	if match := plainBootConfig.FindStringSubmatch(unpackBootConfig(userData)); match != nil {
		userData = match[1]
		if yaml.Unmarshal([]byte(userData), &config.controlPlane) != nil {
			config.controlPlane = controlPlane{}
		}
	}
	if match := groupLine.FindStringSubmatch(userData); match != nil {
		config.Group = match[1]
	}
	if match := hashLine.FindStringSubmatch(userData); match != nil {
		config.hash, config.hashChecked = match[2], match[1] == ""
	}
	return config
}

// WithUncheckedHash turns the hash in kops's script into a comment, so that a stale copy boots with the current config.
// The comment still changes with the config, which is what makes Karpenter replace the old nodes.
//
// A node that reads its config from the state store keeps the check, which is all that vouches for that file.
func WithUncheckedHash(userData string) string {
	if config := ReadBootConfig(userData); !config.hashChecked || len(config.ConfigServer.Servers) == 0 {
		return userData
	}
	// It is not packed again, since another release of Go may compress to other bytes, which would replace every node.
	userData = unpackBootConfig(userData)
	start := plainBootConfig.FindStringSubmatchIndex(userData)[2]
	line := start + hashLine.FindStringIndex(userData[start:])[0]
	return userData[:line] + "# " + userData[line:]
}

// unpackBootConfig returns user data as kops writes it without compressUserData.
func unpackBootConfig(userData string) string {
	match := packedBootConfig.FindStringSubmatch(userData)
	if match == nil {
		return userData
	}
	config, err := Decode(match[1])
	if err != nil || strings.Contains(config, bootConfigEnd) {
		return userData
	}
	return strings.Replace(userData, match[0], bootConfigStart+config+"\n"+bootConfigEnd, 1)
}

// Decode undoes base64, and gzip if that lies under it.
func Decode(encoded string) (string, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", err
	}
	if unpacked, notGzip := gzip.NewReader(bytes.NewReader(data)); notGzip == nil {
		// More than EC2's limit can unpack to, and so no true user data is cut short.
		const most = 1032 * MaxSize
		data, err = io.ReadAll(io.LimitReader(unpacked, most))
	}
	return string(data), err
}
