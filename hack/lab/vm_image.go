package lab

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// This file makes container images of the lab's programs, since a virtual machine reaches no registry.

// BusyboxImage is on every virtual machine. Its entry point is busybox, so a container's first argument names the command.
const BusyboxImage = "lab.example.com/busybox:1"

// ImportImage gives the node an image whose entry point is one of the lab's tools.
// The lab's endpoints are in the image's environment, so that a manifest needs no change.
func (vm *VM) ImportImage(name, tool string) {
	l := vm.lab
	l.t.Helper()
	moto := "http://" + net.JoinHostPort(VMGateway, portOf(l.AWSEndpoint))
	vm.importImage(name, []string{l.Tool(tool).Path}, map[string]string{
		"AWS_ENDPOINT_URL":          moto,
		"AWS_ENDPOINT_URL_STS":      moto, // the provider of web identities reads only this
		"AWS_EC2_METADATA_DISABLED": "true",
		"ISOLATED_VPC":              "true", // moto has no pricing API
	})
}

// importImage packs a program with its libraries as docker save would, and has containerd import that.
func (vm *VM) importImage(name string, entrypoint []string, env map[string]string) {
	l := vm.lab
	l.t.Helper()
	files := map[string][]byte{}
	// ldd does not name the loader for a program that needs no library, such as conda-forge's kubectl.
	for _, path := range append(withLibraries(entrypoint[:1]), "/lib64/ld-linux-x86-64.so.2") {
		files[strings.TrimPrefix(path, "/")] = l.readFile(path)
	}
	layer := tarOf(files)
	config, err := json.Marshal(map[string]any{
		"os":           "linux",
		"architecture": "amd64",
		"config":       map[string]any{"Entrypoint": entrypoint, "Env": environ(env)},
		"rootfs":       map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	l.check(err)
	manifest, err := json.Marshal([]map[string]any{{"Config": "config.json", "RepoTags": []string{name}, "Layers": []string{"layer.tar"}}})
	l.check(err)

	const source = "image.tar"
	vm.services.files.Store(source, tarOf(map[string][]byte{"manifest.json": manifest, "config.json": config, "layer.tar": layer}))
	vm.Run("curl -fsS " + vm.services.downloadURL(source) + " | ctr --namespace k8s.io images import --local -")
}

// program returns the path of one that was installed with the guest.
func (vm *VM) program(name string) string { return filepath.Join(vm.guest, "programs", name) }

func (l *Lab) readFile(path string) []byte {
	l.t.Helper()
	data, err := os.ReadFile(path)
	l.check(err)
	return data
}
