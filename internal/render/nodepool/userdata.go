package nodepool

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"mime"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
)

const (
	// maxUserData is EC2's limit, before base64.
	maxUserData = 16 << 10
	// usualScriptSize is the room that is kept for kops's script while a stand-in takes its place.
	usualScriptSize = 5400

	standInStart  = "#!/bin/bash\n# A stand-in for kops's nodeup script"
	standInScript = standInStart + ", for review only.\nexit 1\n"
)

func (b *builder) userData() string {
	if b.overrides("userData") || !b.ours {
		return standInStart
	}
	recordGroup(b.decided, b.group)
	script := b.facts.UserData
	if script == "" {
		script = standInScript
		b.assume("userData", "a stand-in that cannot boot a node")
	}
	for i, part := range b.missingParts(script) {
		if _, _, err := mime.ParseMediaType(part.Type); err != nil || !strings.Contains(part.Type, "/") || strings.ContainsAny(part.Type, "\r\n") {
			b.Errorf(b.group.At.Spec("additionalUserData").Index(i).Key("type"), "%q is not a MIME type; give one such as text/x-shellscript", part.Type)
		}
	}
	return b.withAdditionalUserData(script)
}

// missingParts returns the group's additionalUserData, unless the script comes with it.
// A launch template's user data does, and nodeupscript.sh never does.
func (b *builder) missingParts(script string) []kops.UserData {
	if IsMultipart(script) {
		return nil
	}
	return b.group.Spec.AdditionalUserData
}

func (b *builder) withAdditionalUserData(script string) string {
	parts := b.missingParts(script)
	if len(parts) == 0 {
		return script
	}
	return multipart(slices.Concat([]kops.UserData{{Name: "nodeup.sh", Type: "text/x-shellscript", Content: script}}, parts))
}

// IsStandIn reports whether user data has a stand-in for kops's script, as that of a package for review does.
func IsStandIn(userData string) bool { return strings.Contains(userData, standInStart) }

// multipart joins parts for cloud-init, under a boundary that none of them holds.
func multipart(parts []kops.UserData) string {
	boundary := "MIMEBOUNDARY"
	for n := 1; slices.ContainsFunc(parts, func(p kops.UserData) bool { return strings.Contains(p.Content, "--"+boundary) }); n++ {
		boundary = fmt.Sprintf("BOUNDARY%.8x", sha256.Sum256(fmt.Append(nil, n, parts)))
	}
	// Bare newlines suit cloud-init, and keep the manifest readable.
	text := fmt.Appendf(nil, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n\n", boundary)
	for _, part := range parts {
		disposition := mime.FormatMediaType("attachment", map[string]string{"filename": part.Name})
		text = fmt.Appendf(text, "--%s\nContent-Type: %s\nContent-Disposition: %s\n%s\n", boundary, part.Type, disposition, body(part.Content))
	}
	return string(fmt.Appendf(text, "--%s--\n", boundary))
}

// body returns a part's last header and its content. cloud-init mangles all but ASCII unless it is in base64.
func body(content string) string {
	if !strings.ContainsFunc(content, func(r rune) bool { return r > '~' || r == '\r' }) {
		return "Content-Transfer-Encoding: 7bit\n\n" + content
	}
	const lineLength = 76
	lines := slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(content)), lineLength))
	return "Content-Transfer-Encoding: base64\n\n" + string(bytes.Join(lines, []byte("\n")))
}

// userDataSize is the size that EC2 will see.
func userDataSize(userData string) int {
	if IsStandIn(userData) {
		return len(userData) + usualScriptSize
	}
	return len(userData)
}

func trimUserData(spec map[string]any) {
	if userData, ok := spec["userData"].(string); ok {
		spec["userData"] = trimmed(userData)
	}
}

// trimmed drops a last newline, which kops does with one way of delivery and not with the other.
// That would change the class's hash and replace every node. Text with a CR is quoted, and safe.
func trimmed(userData string) string {
	if strings.Contains(userData, "\r") {
		return userData
	}
	return strings.TrimRight(userData, "\n")
}
