package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

type pageLoad struct{ Milliseconds, Bytes float64 }

// console has Chromium load the fleet's page, and then scroll it while all clusters take a release.
func (b *bench) console(ctx context.Context) error {
	var loads []pageLoad
	var seen struct {
		Frames  []float64
		Updates int
	}
	err := b.withCrowd(ctx, fleetSize, nil, func(ctx context.Context, c *crowd) error {
		id, err := c.planUpgrade(ctx, workspace, 2)
		if err != nil {
			return err
		}
		browser := exec.CommandContext(ctx, "node", "web/test/measure.js")
		browser.Env, browser.Stderr = append(os.Environ(), c.Env...), os.Stderr
		in, _ := browser.StdinPipe() // Neither pipe has been set before.
		out, _ := browser.StdoutPipe()
		lines := json.NewDecoder(out)
		if err := browser.Start(); err != nil {
			return err
		}
		if err = lines.Decode(&loads); err == nil {
			_, err = c.admin.Plans().Start(ctx, id, v1.StartOptions{Emergency: true})
		}
		if err == nil {
			err = c.await(ctx, 2, c.size)
		}
		return errors.Join(err, in.Close(), lines.Decode(&seen), browser.Wait())
	})
	if err != nil {
		return err
	}
	slices.SortFunc(loads, func(a, b pageLoad) int { return cmp.Compare(a.Milliseconds, b.Milliseconds) })
	slices.Sort(seen.Frames)
	load, frame := loads[len(loads)/2], func(percentile int) float64 { return seen.Frames[(len(seen.Frames)-1)*percentile/100] }
	b.hold("10,000 clusters: usable, from an empty cache", "%.0f ms", load.Milliseconds, "within 1000", load.Milliseconds <= 1000)
	b.hold("transferred by then, the list included", "%.0f KB", load.Bytes/1000, "under 400", load.Bytes < 400_000)
	b.note("scrolling through a rollout: frames", "median %.0f ms, longest %.0f ms; %d updates", frame(50), frame(100), seen.Updates)
	b.hold(fmt.Sprintf("of those %d, the 95th percentile", len(seen.Frames)), "%.0f ms", frame(95), "within 50", frame(95) <= 50 && seen.Updates > 1)
	return nil
}
