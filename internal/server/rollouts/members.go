package rollouts

import (
	"cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// memberSet reads the members of a rollout as one transaction needs them, and stores their moves.
type memberSet struct {
	tx     *db.Tx
	id     string
	counts rollout.Counts
	// read holds, by ID, those that have been read since the last save, with the groups that they are stored in.
	read map[string]*rolloutdb.Move
	// saved counts the members that have been stored.
	saved int
	// err is the first failure of a read by the policy, which cannot report it.
	err error
}

func readMemberSet(tx *db.Tx, id string) (*memberSet, error) {
	counts, err := rolloutdb.Counts(tx, id)
	return &memberSet{tx: tx, id: id, counts: counts, read: map[string]*rolloutdb.Move{}}, err
}

// full reports whether the transaction has done enough.
func (s *memberSet) full() bool { return s.saved >= s.tx.ChunkSize }

// track notes some members that have just been read. For one that was read before, it returns the same value.
func (s *memberSet) track(found []*rolloutdb.Member) []*rolloutdb.Member {
	for i, m := range found {
		if s.read[m.ID] == nil {
			s.read[m.ID] = &rolloutdb.Move{Member: m, From: m.Group}
		}
		found[i] = s.read[m.ID].Member
	}
	return found
}

func (s *memberSet) due() ([]*rolloutdb.Member, error) {
	clear(s.read)
	found, err := rolloutdb.DueMembers(s.tx, s.id)
	return s.track(found), err
}

// some returns up to a chunk of the members of some groups.
func (s *memberSet) some(selected func(rollout.Group) bool) ([]*rolloutdb.Member, error) {
	var chunk []*rolloutdb.Member
	for group, count := range s.counts {
		if count == 0 || !selected(group) || len(chunk) == s.tx.ChunkSize {
			continue
		}
		found, err := rolloutdb.FirstMembers(s.tx, s.id, group, s.tx.ChunkSize-len(chunk))
		if err != nil {
			return nil, err
		}
		chunk = append(chunk, s.track(found)...)
	}
	return chunk, nil
}

// view returns the members as the policy sees them.
func (s *memberSet) view() rollout.Members {
	read := func(group rollout.Group, limit int) []*rollout.Member {
		found, err := rolloutdb.FirstMembers(s.tx, s.id, group, limit)
		s.err = cmp.Or(s.err, err)
		members := make([]*rollout.Member, len(found))
		for i, m := range s.track(found) {
			members[i] = &m.Member
		}
		return members
	}
	return rollout.Members{Counts: s.counts, Read: read, ChunkSize: s.tx.ChunkSize}
}

// stored returns the whole of some members that the policy has read.
func (s *memberSet) stored(members []*rollout.Member) []*rolloutdb.Member {
	found := make([]*rolloutdb.Member, len(members))
	for i, m := range members {
		found[i] = s.read[m.ID].Member
	}
	return found
}

// setBefore notes what a member had before the release that it is getting.
func (s *memberSet) setBefore(m *rolloutdb.Member, before rolloutdb.Before) {
	s.read[m.ID].Before = &before
}

// save stores some members that have been read. One that is out without having been released leaves the plan too.
func (s *memberSet) save(members ...*rolloutdb.Member) error {
	moves, left := make([]rolloutdb.Move, len(members)), map[string]string{}
	for i, m := range members {
		moves[i] = *s.read[m.ID]
		delete(s.read, m.ID)
		s.counts[moves[i].From]--
		s.counts[m.Group]++
		if moves[i].From.Stage == v1.StagePending && m.Stage != v1.StagePending && m.ReleasedAt.IsZero() {
			left[m.Cluster] = m.Reason
		}
	}
	s.saved += len(members)
	if err := pending.Drop(s.tx, s.id, left); err != nil {
		return err
	}
	return rolloutdb.SaveMoves(s.tx, s.id, moves)
}
