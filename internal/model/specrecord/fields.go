package specrecord

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/jsondoc"
)

// Hidden starts each recorded value that stands for one which may be a secret.
const Hidden = "(hidden)"

// present is the recorded value of a part that says something by being there, such as `calico: {}`.
const present = "{}"

// plainValue leaves out URLs and logins, which can hold a password, and whatever looks like a template.
var plainValue = regexp.MustCompile(`^[\w .,:=/<>%+*-]*$`)

const maxPlainValue = 300

// fields maps the paths of a spec, such as kubelet.maxPods, to their values as text.
type fields map[string]string

func flatten(path string, value any) fields {
	found := fields{}
	found.add(path, value)
	return found
}

// add puts in each value at or under a path, as JSON shows it.
func (f fields) add(path string, value any) { f.addJSON(path, asJSON(value)) }

func (f fields) addIf(path string, condition bool) {
	if condition {
		f.add(path, true)
	}
}

func (f fields) addJSON(path string, value any) {
	switch value := value.(type) {
	case nil:
	case bool:
		f[path] = fmt.Sprint(value)
	case map[string]any:
		if len(value) == 0 || (strings.HasPrefix(path, "networking.") && !strings.Contains(path, "[")) {
			f[path] = present
		}
		for key, child := range value {
			f.addJSON(strings.TrimPrefix(path+"."+key, "."), child)
		}
	case []any:
		var words []string
		for i, item := range value {
			if word, ok := item.(string); ok && isUnder(path, publicFields) {
				words = append(words, word)
			} else {
				f.addJSON(fmt.Sprintf("%s[%d]", path, i), item)
			}
		}
		if words != nil {
			f.addJSON(path, strings.Join(words, ","))
		}
	default:
		text := fmt.Sprint(value)
		if !isUnder(path, publicFields) || len(text) > maxPlainValue || !plainValue.MatchString(text) || strings.Contains(text, "://") {
			text = fingerprint(text)
		}
		f[path] = text
	}
}

// fingerprint tells that a value has changed, 65,535 times in 65,536. A whole digest would let whoever has the package
// confirm a guess at a secret, while these 16 bits fit one guess in every 65,536. There is no salt on purpose:
// with one, each cluster or group that has the same secret would give away 16 bits more.
func fingerprint(secret string) string {
	return fmt.Sprintf("%s %.2x", Hidden, sha256.Sum256([]byte(secret)))
}

// only returns the fields at or under the paths.
func (f fields) only(paths []string) fields {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(path, _ string) bool { return !isUnder(path, paths) })
	return kept
}

// without returns the other fields, less the empty parents of those paths.
func (f fields) without(paths []string) fields {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(path, value string) bool {
		return isUnder(path, paths) || (value == present && slices.ContainsFunc(paths, func(child string) bool { return isUnder(child, []string{path}) }))
	})
	return kept
}

func isUnder(path string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool {
		rest, ok := strings.CutPrefix(path, parent)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// asJSON returns a value as the maps and lists of its JSON form.
func asJSON(value any) (generic any) {
	_ = jsondoc.Decode(jsondoc.Line(value), &generic) // they all came from JSON
	return generic
}
