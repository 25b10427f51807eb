package jobs

import "time"

const (
	// deliveriesPerReceiver bounds the workers that one receiver can keep waiting.
	deliveriesPerReceiver = 8
	// spareWorkers put off the events of busy receivers, so that those of the others come up.
	spareWorkers = 32
)

// receivers holds, for each webhook, a place for each delivery in progress.
type receivers []chan struct{}

func newReceivers(count int) receivers {
	all := make(receivers, count)
	for i := range all {
		all[i] = make(chan struct{}, deliveriesPerReceiver)
	}
	return all
}

// workers returns enough that some are free even if every receiver hangs.
func (w Webhooks) workers() int { return len(w.URLs)*deliveriesPerReceiver + spareWorkers }

// tryAcquire takes one of a receiver's places, if one is free.
func (r receivers) tryAcquire(i int) bool {
	select {
	case r[i] <- struct{}{}:
		return true
	default:
		return false
	}
}

func (r receivers) release(i int) { <-r[i] }

// busyDelay grows with an event's age, so that a burst clears quickly and a long backlog costs little.
func busyDelay(created time.Time) time.Duration {
	return min(time.Second+time.Since(created)/4, 5*time.Minute)
}
