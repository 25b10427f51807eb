// Image writes the agent's image.
package main

import (
	"compress/gzip"
	"flag"
	"fmt"
	"os"

	"github.com/slipway-fleet/slipway/internal/provision/image"
)

func main() {
	program := flag.String("program", "", "a static Linux build of slipway")
	arch := flag.String("arch", "", "its architecture")
	tag := flag.String("tag", "", "the image's name")
	out := flag.String("out", "", "the file to write")
	flag.Parse()
	if err := image.Write(*program, *arch, *tag, *out, gzip.BestSpeed); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println("Wrote", *tag, "to", *out)
}
