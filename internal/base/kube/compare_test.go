package kube

import "testing"

func parseOne(t *testing.T, text string) *Object {
	t.Helper()
	objects, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestHasPatch(t *testing.T) {
	live := parseOne(t, `
metadata:
  managedFields:
  - {manager: kops, operation: Apply, fieldsV1: {"f:spec": {"f:replicas": {}}}}
  - manager: kops-karpenter
    operation: Apply
    fieldsV1: {"f:spec": {"f:limits": {"f:cpu": {}}, "f:env": {'k:{"name":"A"}': {".": {}, "f:name": {}, "f:value": {}}}}}
spec: {replicas: 2, limits: {cpu: 500m}, env: [{name: OF_KOPS, value: x}, {name: A, value: "1"}]}`)
	for name, test := range map[string]struct {
		patch string
		want  bool
	}{
		"the patch that was applied": {`spec: {limits: {cpu: "0.5"}, env: [{name: A, value: "1"}]}`, true},
		"a changed value":            {`spec: {limits: {cpu: "1"}, env: [{name: A, value: "1"}]}`, false},
		"a new field":                {`spec: {weight: 1, limits: {cpu: 500m}, env: [{name: A, value: "1"}]}`, false},
		"a field is taken out":       {`spec: {env: [{name: A, value: "1"}]}`, false},
		"an item is taken out":       {`spec: {limits: {cpu: 500m}, env: []}`, false},
		"the empty patch":            {`metadata: {name: a}`, false},
	} {
		if got := HasPatch(live, parseOne(t, test.patch)); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
