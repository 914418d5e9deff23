package lab

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestArgumentsAreReadAsInAContainer(t *testing.T) {
	env := map[string]string{"DIR": "/patches"}
	mounts := map[string]string{"/patches": "/lab/a", "/patches/more": "/lab/b"}
	for arg, want := range map[string]string{
		"apply":                "apply",
		"/patches":             "/lab/a",
		"/patches/more/x.yaml": "/lab/b/x.yaml",
		"/patches-old":         "/patches-old",
		"--filename=$(DIR)/":   "--filename=/lab/a/",
		"$$(DIR)":              "$(DIR)",
		"$(UNSET)":             "$(UNSET)",
	} {
		if got := remap(expand(arg, env), mounts); got != want {
			t.Errorf("%s became %s, want %s", arg, got, want)
		}
	}
}

func TestResourcesAreDividedAndRoundedUp(t *testing.T) {
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
	}
	for _, c := range []struct{ field, divisor, want string }{
		{"requests.cpu", "1m", "500"},
		{"requests.cpu", "1", "1"},
		{"limits.memory", "0", "1073741824"},
		{"limits.memory", "1Mi", "1024"},
	} {
		field := &corev1.ResourceFieldSelector{Resource: c.field, Divisor: resource.MustParse(c.divisor)}
		if got := resourceValue(resources, field); got != c.want {
			t.Errorf("%s / %s = %s, want %s", c.field, c.divisor, got, c.want)
		}
	}
}
