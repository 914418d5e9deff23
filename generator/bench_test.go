package generator_test

import "testing"

// BenchmarkGenerate is for profiles. `make bench` times whole processes.
func BenchmarkGenerate(b *testing.B) {
	s := setup{flags: withInterruption, config: pool(graceful)}
	for b.Loop() {
		s.render(b)
	}
}
