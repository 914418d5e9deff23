package yamldoc

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// ParseBool reads the spellings of true and false that kops and Kubernetes take.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	default:
		return false, false
	}
}

func (w walk) scalar(at Place, t reflect.Type) any {
	text, zero := at.Text(), reflect.Zero(t)
	switch {
	case t == anyType:
		return untyped(at.node)
	case t.Kind() == reflect.Bool:
		if value, ok := ParseBool(text); ok {
			return value
		}
		w.report.Error("wrong-type", at, "%q should be true or false", text)
	case zero.CanInt() || zero.CanUint():
		if value, ok := parseInt(text); ok && fits(value, t) {
			return value
		}
		w.report.Error("wrong-type", at, "%q should be a whole number that fits an %s", text, t.Kind())
	case zero.CanFloat():
		if value, err := strconv.ParseFloat(text, t.Bits()); err == nil && !math.IsInf(value, 0) && !math.IsNaN(value) {
			return value
		}
		w.report.Error("wrong-type", at, "%q should be a number", text)
	default:
		return text
	}
	return nil
}

// parseInt reads numbers as kops's YAML does: 010 is octal, and 2.0 is 2.
func parseInt(text string) (int64, bool) {
	if value, err := strconv.ParseInt(text, 0, 64); err == nil {
		return value, true
	}
	value, err := strconv.ParseFloat(text, 64)
	return int64(value), err == nil && value == math.Trunc(value) && math.Abs(value) < 1<<53
}

func fits(value int64, t reflect.Type) bool {
	if reflect.Zero(t).CanInt() {
		return !t.OverflowInt(value)
	}
	return value >= 0 && !t.OverflowUint(uint64(value))
}

// untyped makes a number or a boolean only of what would be written back the same.
func untyped(n *node) any {
	if n.quoted {
		return n.text
	}
	if n.text == "true" || n.text == "false" {
		return n.text == "true"
	}
	if value, err := strconv.ParseInt(n.text, 10, 64); err == nil && strconv.FormatInt(value, 10) == n.text {
		return value
	}
	return n.text
}

var hugeExponent = regexp.MustCompile(`\d\.?[eE][-+]?\d{3,}$`)

// HasHugeExponent reports whether text is a quantity that would take minutes to parse or compare.
func HasHugeExponent(text string) bool { return hugeExponent.MatchString(text) }

func isQuantity(text string) bool {
	if len(text) > 64 || HasHugeExponent(text) {
		return false
	}
	_, err := resource.ParseQuantity(text)
	return err == nil
}

// custom reads a value whose type decodes itself, such as a duration.
func (w walk) custom(at Place, t reflect.Type) any {
	if t == reflect.TypeFor[resource.Quantity]() {
		if isQuantity(at.Text()) {
			return at.Text()
		}
		w.report.Error("wrong-type", at, "%q should be a quantity such as 500m, 2 or 4Gi", at.Text())
		return nil
	}
	value := w.value(at, anyType)
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, reflect.New(t).Interface())
	}
	switch {
	case err == nil:
		return value
	case strings.HasSuffix(t.Name(), "Duration"):
		w.report.Error("wrong-type", at, "%q should be a duration in h, m or s, such as 90s or 720h", at.Text())
	default:
		w.report.Error("wrong-type", at, "%v", err)
	}
	return nil
}
