// Package lategc puts off the first garbage collection until the heap is larger than a short run needs.
//
// Go would collect five times while the packages of kops and Kubernetes are initialised, and find almost nothing to free.
// main is initialised last, so this has to be a package of its own. It imports little, and so comes early.
package lategc

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Go first collects at 4 MiB times this percentage, which makes 64 MiB.
const firstPercent = 1600

func init() {
	if os.Getenv("GOGC") == "" {
		postpone()
	}
}

// postpone holds for one collection. After that the heap grows as usual.
func postpone() {
	usual := debug.SetGCPercent(firstPercent)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
