package interruptions

import "testing"

func TestEventPatterns(t *testing.T) {
	event := map[string]any{
		"source": "aws.ec2", "resources": []any{"one", "two"}, "star": "a*b",
		"detail": map[string]any{"state": "stopped", "entities": []any{map[string]any{"id": "a"}, map[string]any{"id": "b"}}},
	}
	const yes, no, doubt = "yes", "no", "doubt"
	for pattern, want := range map[string]string{
		`{"source":["aws.ec2"]}`:                                             yes,
		`{"source":["aws.health","aws.ec2"]}`:                                yes,
		`{"source":["AWS.EC2"]}`:                                             no,
		`{"source":[]}`:                                                      no,
		`{"source":[5,null,true]}`:                                           no,
		`{"source":["aws.ec2"],"detail":{"state":["running"]}}`:              no,
		`{"detail.state":["stopped"]}`:                                       yes,
		`{"detail":{"entities":{"id":["b"]}}}`:                               yes,
		`{"resources":["two"]}`:                                              yes,
		`{"absent":["x"]}`:                                                   no,
		`{"absent":{"deeper":[{"exists":false}]}}`:                           yes,
		`{"source":[{"exists":true}]}`:                                       yes,
		`{"source":[{"exists":false}]}`:                                      no,
		`{"detail":[{"exists":true}]}`:                                       no,
		`{"source":[{"prefix":"aws."}]}`:                                     yes,
		`{"source":[{"prefix":"ec2"}]}`:                                      no,
		`{"source":[{"prefix":{"equals-ignore-case":"AWS."}}]}`:              yes,
		`{"source":[{"suffix":"ec2"}]}`:                                      yes,
		`{"source":[{"equals-ignore-case":"AWS.EC2"}]}`:                      yes,
		`{"source":[{"wildcard":"a*.*2"}]}`:                                  yes,
		`{"source":[{"wildcard":"aws..c2"}]}`:                                no,
		`{"source":[{"wildcard":"a\\*2"}]}`:                                  no,
		`{"star":[{"wildcard":"a\\*b"}]}`:                                    yes,
		`{"source":[{"numeric":[">",0]}]}`:                                   no,
		`{"detail":{"state":[{"anything-but":"running"}]}}`:                  yes,
		`{"detail":{"state":[{"anything-but":["running","stopped"]}]}}`:      no,
		`{"detail":{"state":[{"anything-but":{"prefix":"stop"}}]}}`:          no,
		`{"detail":{"state":[{"anything-but":{"suffix":["ing","ted"]}}]}}`:   yes,
		`{"absent":[{"anything-but":"x"}]}`:                                  no,
		`{"$or":[{"source":["other"]},{"detail":{"state":["stopped"]}}]}`:    yes,
		`{"$or":[{"source":["other"]},{"detail":{"state":["running"]}}]}`:    no,
		`{"source":[{"sounds-like":"x"}]}`:                                   doubt,
		`{"source":[{"anything-but":{"sounds-like":"x"}}]}`:                  doubt,
		`{"source":[{"sounds-like":"x"},"aws.ec2"]}`:                         yes,
		`{"source":[{"sounds-like":"x"}],"detail":{"state":["terminated"]}}`: no,
		`{"source":"aws.ec2"}`:                                               doubt,
		`[`:                                                                  doubt,
	} {
		got := no
		if ok, err := matchEventPattern(pattern, event); err != nil {
			got = doubt
		} else if ok {
			got = yes
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}
