package main

import (
	"slices"
	"time"
)

// probe repeats a call up to twenty times a second, and notes how long each takes.
type probe struct {
	// samples are in order of length once it has stopped.
	samples []time.Duration
	done    chan struct{}
	failure chan error
}

func startProbe(call func() error) *probe {
	p := &probe{done: make(chan struct{}), failure: make(chan error, 1)}
	go func() { p.failure <- p.repeat(call) }()
	return p
}

func (p *probe) repeat(call func() error) error {
	for {
		start := time.Now()
		if err := call(); err != nil {
			return err
		}
		p.samples = append(p.samples, time.Since(start))
		select {
		case <-time.After(50 * time.Millisecond):
		case <-p.done:
			return nil
		}
	}
}

// stop waits for the call that is under way, and returns the error of one that has failed.
func (p *probe) stop() error {
	close(p.done)
	err := <-p.failure
	slices.Sort(p.samples)
	return err
}

func (p *probe) percentile(percent int) time.Duration {
	return p.samples[(len(p.samples)-1)*percent/100]
}
