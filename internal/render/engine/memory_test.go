package engine_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/slipway-fleet/slipway/internal/render/engine"
)

func TestLargeRendersTakeTurnsAndSmallOnesDoNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := engine.WithMemory(t.Context(), engine.NewMemory(1<<20))
		start := func(ctx context.Context, text string) (*engine.Lease, <-chan string) {
			body, _ := engine.Parse(source("body", text), nil)
			lease, said := engine.NewLease(ctx), make(chan string, 1)
			go func() {
				_, problems := body.Execute(&engine.Render{Cancel: ctx.Done(), Lease: lease}, nil)
				said <- problems.Error()
			}()
			synctest.Wait()
			return lease, said
		}
		const large = `{{ $_ := repeat 20000000 "x" }}`
		first, firstDone := start(ctx, large)
		_, secondDone := start(ctx, large)
		_, smallDone := start(ctx, "a: {{ 1 }}")
		abandoned, cancel := context.WithCancel(ctx)
		_, thirdDone := start(abandoned, `a: [{{ raw (repeat 100000 "a,") }}]`)
		if len(firstDone) != 1 || len(smallDone) != 1 || len(secondDone)+len(thirdDone) != 0 {
			t.Fatal("only the first large render and the small one should have ended")
		}
		cancel()
		if said := <-thirdDone; !strings.Contains(said, "cancelled") {
			t.Errorf("got %q", said)
		}
		first.Shrink(0)
		if said := <-secondDone; said != "" {
			t.Error(said)
		}
	})
}
