package lab

import (
	"flag"
	"runtime"
	"strconv"
	"time"
)

// RunAtOnce raises the default of go test's -parallel, which is the number of cores, for a package
// whose tests mostly wait for other programs. Call it from TestMain. The flag still overrides it.
func RunAtOnce(tests int) {
	_ = flag.Set("test.parallel", strconv.Itoa(max(tests, runtime.GOMAXPROCS(0)))) // Every test program has the flag.
}

// Eventually reports whether a condition comes to hold within three minutes, which allows for a busy machine.
// It checks less often the longer it waits, so that waiting tests leave the CPU to the others.
func Eventually(holds func() bool) bool {
	start := time.Now()
	for !holds() {
		waited := time.Since(start)
		if waited > 3*time.Minute {
			return false
		}
		time.Sleep(min(20*time.Millisecond+waited/8, time.Second))
	}
	return true
}
