package userdata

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

// WithParts returns kops's script with a group's additionalUserData after it, unless it has those parts already.
// A launch template's user data does, and nodeupscript.sh never does.
func WithParts(script string, parts []kops.UserData) string {
	if len(parts) == 0 || IsMultipart(script) {
		return script
	}
	return multipart(slices.Concat([]kops.UserData{{Name: "nodeup.sh", Type: "text/x-shellscript", Content: script}}, parts))
}

// IsMultipart reports whether kops's user data is MIME parts, as that of a launch template with additionalUserData is.
func IsMultipart(ofKops string) bool { return strings.HasPrefix(ofKops, "Content-Type: multipart/") }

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
