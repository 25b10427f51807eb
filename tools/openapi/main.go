// Openapi prints the description of the HTTP API.
package main

import (
	"fmt"

	"github.com/slipway-fleet/slipway/internal/api"
)

func main() { fmt.Print(api.Description()) }
