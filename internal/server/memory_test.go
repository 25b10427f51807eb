package server

import "testing"

func TestTheHeapMayGrowLessTheLargerItIs(t *testing.T) {
	for mebibytes, want := range map[uint64]int{1: 200, 100: 150, 128: 100, 160: 60, 220: 20, 4000: 20} {
		if got := ServingPace().allowedGrowth(mebibytes << 20); got != want {
			t.Errorf("at %d MiB it may grow by %d%%, want %d%%", mebibytes, got, want)
		}
	}
}
