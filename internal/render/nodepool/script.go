package nodepool

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds kops's script within user data that someone has written around it.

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

// IsMultipart reports whether kops's user data is MIME parts, as that of a launch template with additionalUserData is.
func IsMultipart(ofKops string) bool { return strings.HasPrefix(ofKops, "Content-Type: multipart/") }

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
