package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
	"github.com/kops-karpenter/kops-karpenter/internal/base/kube"
	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/model/release"
	"github.com/kops-karpenter/kops-karpenter/internal/model/specrecord"
)

// Reports go to pull requests and to the logs of CI. This file keeps out of them every value that may be a secret.

var (
	// freeText matches the fields that take any text of the user's: data, user data, command lines, headers, variables and annotations.
	freeText = regexp.MustCompile(`^(data|binaryData|stringData)\b|\b(userData|args|command|params)([.[].*)?$|\b(env|httpHeaders)\[.*\]\.value$|\bannotations[.[]`)
	variable = regexp.MustCompile(`\benv\[(\w+)\]\.value$`)
	// publicAnnotation matches the annotations of programs that we know to put no secret there.
	publicAnnotation = regexp.MustCompile(`\bannotations\["([\w.-]+\.)?(karpenter\.sh|karpenter\.k8s\.aws|eks\.amazonaws\.com|prometheus\.io|fluxcd\.io|argoproj\.io|` + names.Manager + `)/`)
	// These match the parts of a URL that can hold a password or a token.
	urlLogin = regexp.MustCompile(`://[^\s"]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]*\?)[^\s"]+`)
)

// mayBeSecret reports whether the value at a path of an object has to be hidden.
func mayBeSecret(path string) bool {
	if match := variable.FindStringSubmatch(path); match != nil {
		return !isPublicVariable(match[1])
	}
	return freeText.MatchString(path) && !publicAnnotation.MatchString(path)
}

// isPublicVariable reports whether a variable is a setting of Karpenter's, or tells the AWS SDK where it is.
func isPublicVariable(name string) bool {
	public := []string{names.QueueSetting, release.CoreGates, release.AWSGates, release.RoleSetting, "AWS_REGION", "AWS_WEB_IDENTITY_TOKEN_FILE", "KARPENTER_SERVICE"}
	return slices.Contains(public, name) || slices.ContainsFunc(release.Settings, func(s release.Setting) bool { return s.Env == name })
}

// withoutSecrets returns a copy of the value at a path of an object, in which all that may be secret is hidden.
func withoutSecrets(path string, value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, inner := range value {
			fields[key] = withoutSecrets(kube.FieldPath(path, key), inner)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutSecrets(path+"["+kube.Text(item, "name")+"]", item)
		}
		return items
	}
	if mayBeSecret(path) {
		return specrecord.Hidden
	}
	if text, ok := value.(string); ok {
		return withoutLogins(text)
	}
	return value
}

// withoutLogins hides the login and the query of each URL in a text.
func withoutLogins(text string) string {
	return urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(text, "://"+specrecord.Hidden+"@"), "${1}"+specrecord.Hidden)
}

// Show returns the value at a path of an object as a report may print it: on one line, and without secrets.
func Show(path string, value any) string { return printable(show(withoutSecrets(path, value))) }

// hashLine matches the lines of a diff of user data that are sure to hold no secret: kops's hashes.
var hashLine = regexp.MustCompile(`^[-+][# ]*\w*(NodeupConfigHash: |NODEUP_HASH_\w+=)"?[\w+/=]+"?$|^\\ No newline`)

// compareUserData returns the changed lines that hold kops's hashes, and counts the others.
// Those can hold a proxy's password, or whatever is in additionalUserData.
func compareUserData(before, after string) []string {
	changed := slices.DeleteFunc(unifiedDiff(before, after), func(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "@@") })
	total := len(changed)
	shown := slices.DeleteFunc(changed, func(line string) bool { return !hashLine.MatchString(line) })
	if len(shown) < total {
		shown = append(shown, "... "+display.Count(total-len(shown), "changed line")+" not shown, since user data can hold secrets")
	}
	return shown
}
