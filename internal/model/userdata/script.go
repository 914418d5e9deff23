package userdata

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"mime"
	"regexp"
	"slices"
	"strings"

	"k8s.io/kops/pkg/apis/kops"
)

const (
	// MaxSize is EC2's limit, before base64.
	MaxSize = 16 << 10
	// usualScriptSize is the room that is kept for kops's script while a stand-in takes its place.
	usualScriptSize = 5400

	standInStart = "#!/bin/bash\n# A stand-in for kops's nodeup script"
	// StandIn takes the place of kops's script in a package for review, which is rendered without the cluster.
	StandIn = standInStart + ", for review only.\nexit 1\n"
)

// IsStandIn reports whether user data has a stand-in for kops's script.
func IsStandIn(userData string) bool { return strings.Contains(userData, standInStart) }

// Size is the size that EC2 will see, once kops's script has taken the place of any stand-in.
func Size(userData string) int {
	if IsStandIn(userData) {
		return len(userData) + usualScriptSize
	}
	return len(userData)
}

// Trimmed drops the last newlines of user data. kops drops them with one way of delivery and not with the other,
// which would change the class's hash and replace every node. Text with a CR is quoted in YAML, and so is safe.
func Trimmed(userData string) string {
	if strings.Contains(userData, "\r") {
		return userData
	}
	return strings.TrimRight(userData, "\n")
}

// Digest is the value of imported.until for kops's user data. It is empty if that is not known.
func Digest(ofKops string) string {
	if ofKops == "" {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(BareScript(ofKops))))
}

// ScriptMarker stands for kops's script in userDataTemplate and imported.userData.
const ScriptMarker = "@NODEUP_SCRIPT@"

// anyScript matches the script of each release of kops, from its first lines to its last.
var anyScript = regexp.MustCompile(`(?s)#!/bin/bash\nset -o errexit\nset -o nounset\nset -o pipefail\n\s*NODEUP_URL.*?\necho "== nodeup node config done =="`)

// BareScript returns kops's user data without the newlines at its end, which is what ScriptMarker stands for.
func BareScript(ofKops string) string { return strings.TrimRight(ofKops, "\r\n") }

// CutScript cuts user data around kops's script: the current one if it has that, and else an earlier or edited one.
// The script is empty if there is none.
func CutScript(userData, ofKops string) (before, script, after string) {
	if before, after, found := strings.Cut(userData, BareScript(ofKops)); found && ofKops != "" {
		return before, BareScript(ofKops), after
	}
	if span := anyScript.FindStringIndex(userData); span != nil {
		return userData[:span[0]], userData[span[0]:span[1]], userData[span[1]:]
	}
	if ReadBootConfig(userData).Group != "" {
		// It is edited so much that its ends are not known.
		return "", userData, ""
	}
	return userData, "", ""
}

// versionLine matches the lines of the script that differ between two runs of kops, outside the boot config.
var versionLine = regexp.MustCompile(`^NODEUP_(URL|HASH)_`)

// OwnLines counts the lines of a copy that kops's user data lacks, but for those that kops itself renews.
func OwnLines(copied, ofKops string) int {
	lines := func(text string) []string {
		text = plainBootConfig.ReplaceAllString(unpackBootConfig(text), "")
		return strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	}
	known := lines(ofKops)
	return len(slices.DeleteFunc(lines(copied), func(line string) bool {
		return strings.TrimSpace(line) == "" || slices.Contains(known, line) || versionLine.MatchString(line) || hashLine.MatchString(line)
	}))
}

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
