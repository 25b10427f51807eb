// Slipway builds a fleet of Kubernetes clusters from versioned templates, and keeps it that way.
package main

import (
	"os"

	"github.com/slipway-fleet/slipway/internal/cli"
)

func main() { os.Exit(cli.Main()) }
