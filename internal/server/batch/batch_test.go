package batch

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsShareBatchesAndOnlyTheBadOnesFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs int
		b := &Batcher[int, int]{Limit: 64, Run: func(inputs []int) ([]int, error) {
			runs++
			time.Sleep(time.Second) // All others arrive meanwhile.
			if slices.Contains(inputs, 13) {
				return nil, errors.New("unlucky")
			}
			if slices.Contains(inputs, 66) {
				panic("broken")
			}
			return inputs, nil
		}}
		var callers sync.WaitGroup
		for i := range 256 {
			callers.Go(func() {
				got, err := b.Do(i)
				if bad := i == 13 || i == 66; bad != (err != nil) || !bad && got != i {
					t.Errorf("request %d gets %d, %v", i, got, err)
				}
			})
		}
		callers.Wait()
		if runs > 5+2*2*6 { // Each bad one splits its batch in halves, six times at most.
			t.Errorf("there were %d runs", runs)
		}
	})
}
