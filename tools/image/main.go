// Image writes the agent's image.
package main

import (
	"compress/gzip"
	"flag"
	"fmt"
	"os"
	"runtime"

	"github.com/slipway-fleet/slipway/internal/image"
)

func main() {
	program := flag.String("program", "bin/slipway", "a static Linux build of slipway")
	arch := flag.String("arch", runtime.GOARCH, "its architecture")
	tag := flag.String("tag", "slipway:dev", "the image's name")
	out := flag.String("out", "bin/slipway-image.tar", "the file to write")
	flag.Parse()
	if err := image.Write(*program, *arch, *tag, *out, gzip.BestSpeed); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println("Wrote", *tag, "to", *out)
}
