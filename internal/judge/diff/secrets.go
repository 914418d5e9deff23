package diff

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/render/nodepool"
)

// login matches what stands before the host of a URL, such as a proxy's user and password.
var login = regexp.MustCompile(`://[^\s"]*@`)

// withoutLogins hides the login of each URL in a value.
func withoutLogins(value any) any {
	if text := compact(value); login.MatchString(text) {
		return generic(json.RawMessage(login.ReplaceAllString(text, "://"+nodepool.Hidden+"@")))
	}
	return value
}

// harmlessLine matches the lines of a diff of user data that are sure to hold no secret: kops's hashes.
var harmlessLine = regexp.MustCompile(`^[-+][# ]*\w*(NodeupConfigHash: |NODEUP_HASH_\w+=)"?[\w+/=]+"?$|^\\ No newline`)

// compareUserData counts the other lines that change. They can hold a proxy's password, or whatever is in additionalUserData.
func compareUserData(before, after string) []string {
	changed := slices.DeleteFunc(unifiedDiff(before, after), func(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "@@") })
	total := len(changed)
	shown := slices.DeleteFunc(changed, func(line string) bool { return !harmlessLine.MatchString(line) })
	if len(shown) < total {
		shown = append(shown, "... "+display.Count(total-len(shown), "changed line")+" not shown, since user data can hold secrets")
	}
	return shown
}
