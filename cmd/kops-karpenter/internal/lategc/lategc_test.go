package lategc

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func collect(t *testing.T) {
	t.Helper()
	runtime.GC()
	for deadline := time.Now().Add(time.Minute); percent() == firstPercent; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the heap may still grow seventeenfold after a collection")
		}
	}
}

func TestOnlyTheFirstCollectionIsPutOff(t *testing.T) {
	collect(t) // which ends what init began
	usual := percent()
	if postpone(); percent() != firstPercent {
		t.Fatalf("the percentage is %d", percent())
	}
	if collect(t); percent() != usual {
		t.Errorf("the percentage is %d, and was %d", percent(), usual)
	}
}
