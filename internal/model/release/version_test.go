package release

import "testing"

func TestVersionsAreComparedInEachFormThatKopsTakes(t *testing.T) {
	const url = "https://dl.example.com/release/"
	for _, c := range []struct {
		version, than     string
		newer, newerMinor bool
	}{
		{"1.35.0", "v1.34.3", true, true},
		{url + "v1.35.0", url + "v1.34.3", true, true},
		{url + "v1.34.4", "1.34.3", true, false},
		{"1.34.3", url + "v1.35.0", false, false},
	} {
		if newer, newerMinor := IsNewer(c.version, c.than), IsNewerMinor(c.version, c.than); newer != c.newer || newerMinor != c.newerMinor {
			t.Errorf("%+v: got %t and %t", c, newer, newerMinor)
		}
	}
}
