package control

import (
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	minRetryDelay    = 100 * time.Millisecond
	maxRetryDelay    = 30 * time.Second
	reconcileTimeout = 10 * time.Minute
)

// Queue holds the keys that wait for a controller.
type Queue[K comparable] = workqueue.TypedRateLimitingInterface[K]

// AddController adds a controller that runs only on the leader. It returns the controller's queue,
// which watches of any kind can add to, also before the manager has started.
func AddController[K comparable](m manager.Manager, name string, workers int, run reconcile.TypedFunc[K]) (Queue[K], error) {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[K](minRetryDelay, maxRetryDelay)
	queue := workqueue.NewTypedRateLimitingQueue(limiter)
	_, err := controller.NewTyped(name, m, controller.TypedOptions[K]{
		Reconciler:              run,
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   reconcileTimeout,
		SkipNameValidation:      new(true),
		NewQueue:                func(string, workqueue.TypedRateLimiter[K]) Queue[K] { return queue },
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return m.GetLogger().WithValues("controller", name)
			}
			return m.GetLogger().WithValues(name, fmt.Sprint(*key))
		},
	})
	if err != nil {
		return nil, fmt.Errorf("add the controller %s: %w", name, err)
	}
	return queue, nil
}
