package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file serves what nodeup downloads, and makes the node config name the lab's files.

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
		return fmt.Appendf(nil, "%x@%s", sha256.Sum256(s.download(source)), s.downloadURL(source))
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

func (s *instanceServices) downloadURL(source string) string {
	return s.plain.URL + downloadsPath + source
}

// download returns the real file, if there is one. A stand-in holds its own source, or for containerd is an archive of empty programs.
func (s *instanceServices) download(source string) []byte {
	for part, content := range s.files.Range {
		if strings.Contains(source, part.(string)) {
			return content.([]byte)
		}
	}
	if strings.HasSuffix(source, ".tar.gz") || strings.HasSuffix(source, ".tgz") {
		return gzipped(tarOf(map[string][]byte{"bin/containerd": nil, "bin/ctr": nil}))
	}
	return []byte(source)
}

// tarOf returns an archive in which every file may be run. Writing to memory cannot fail.
func tarOf(files map[string][]byte) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))})
		_, _ = archive.Write(files[name])
	}
	_ = archive.Close()
	return data.Bytes()
}

// gzipped does not compress, because an emulated processor takes long to undo that.
func gzipped(content []byte) []byte {
	var data bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&data, gzip.NoCompression)
	_, _ = packer.Write(content)
	_ = packer.Close()
	return data.Bytes()
}
