package userdata

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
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
