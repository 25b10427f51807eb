package opentofu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// DefaultReadyTimeout is how long new workers have to become ready.
const DefaultReadyTimeout = 10 * time.Minute

// awaitWorkers waits until the workers outside toDrain are ready, and returns all ready hosts. It does not wait if no
// worker in toDrain is ready, since then there are no pods to move.
func (m nodeManager) awaitWorkers(ctx context.Context, toDrain []string) (ready []string, _ error) {
	if m.Machines.Built == nil {
		return nil, nil
	}
	var draining, staying []string
	for _, host := range m.Machines.Built.With(blueprint.Worker) {
		if slices.Contains(toDrain, host.Host) {
			draining = append(draining, host.Host)
		} else if !slices.Contains(m.SkipHosts, host.Host) {
			staying = append(staying, host.Host)
		}
	}
	if draining == nil {
		return nil, nil
	}
	isReady := func(address string) bool { return slices.Contains(ready, address) }
	var failure error
	mayDrain := func(ctx context.Context) bool {
		failure = m.withHosts(m.stack.Outputs, func() (err error) {
			ready, err = m.Kubeadm.ReadyHosts(ctx, m.Task)
			return err
		})
		allReady := len(slices.DeleteFunc(slices.Clone(staying), isReady)) == 0
		return allReady || failure == nil && !slices.ContainsFunc(draining, isReady)
	}
	err := m.Step("wait until the workers that stay are ready", func() error {
		look := func(ctx context.Context) (bool, error) { return mayDrain(ctx), nil }
		if err := wait.PollUntilContextTimeout(ctx, 3*time.Second, m.ReadyTimeout, true, look); err == nil {
			return nil
		}
		late := problem.Names("host", slices.DeleteFunc(staying, isReady))
		timeout := fmt.Errorf("not ready after %v: %s; fix that, or pass --skip-host to slipway cluster retry",
			m.ReadyTimeout, late)
		return cmp.Or(ctx.Err(), failure, timeout)
	})
	return ready, err
}
