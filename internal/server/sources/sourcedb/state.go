package sourcedb

import (
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// State tells how far a Git source has come.
type State struct {
	// Repository is the web page of the one that the rest is about.
	Repository string `json:"repository,omitempty"`
	// Applied is the last commit whose plans have all begun. Base is that one, or a later one of which a part lacks only
	// an ordinary approval, or has errors. A new commit is looked at from there: for a force-push, and for merges.
	Applied string `json:"applied,omitempty"`
	Base    string `json:"base,omitempty"`
	// Commits are those whose status may still change, the oldest first. The last is the newest that was read, and always stays.
	Commits []Commit `json:"commits,omitempty"`
	// Spec is the digest of the document under which that one was planned.
	Spec     string    `json:"spec,omitempty"`
	SyncedAt time.Time `json:"syncedAt,omitzero"`

	// Pulls is the digest of the refs for which pull requests were last planned. Raising Round has all of them planned anew.
	Pulls string `json:"pulls,omitempty"`
	Round int    `json:"round,omitempty"`
	// UnreadComments tells that a maintainer may have asked for a plan.
	UnreadComments bool `json:"unreadComments,omitempty"`

	// RemoteError tells why the last poll failed.
	RemoteError string  `json:"remoteError,omitempty"`
	Planning    Failure `json:"planning,omitzero"`
	Reviewing   Failure `json:"reviewing,omitzero"`
	Posting     Failure `json:"posting,omitzero"`
}

// Head returns the newest commit that was read, which is empty before the first.
func (s *State) Head() Commit {
	if len(s.Commits) == 0 {
		return Commit{}
	}
	return s.Commits[len(s.Commits)-1]
}

// Commit is one that a source has read.
type Commit struct {
	v1.Commit
	// Plans are its own, and Continues the older ones that already had a part of it.
	Plans     []string `json:"plans,omitempty"`
	Continues []string `json:"continues,omitempty"`
	// Dropped counts, for each of those, the clusters that had left it when the commit was planned.
	Dropped map[string]int `json:"dropped,omitempty"`
	// Error tells why it, or a part of it, is not applied.
	Error    string      `json:"error,omitempty"`
	Problems v1.Problems `json:"problems,omitempty"`
	// Hold tells why the source has made its plans wait.
	Hold string `json:"hold,omitempty"`
	// Unguarded tells that it has been planned, and that no force-push or review had a say in that.
	Unguarded bool `json:"unguarded,omitempty"`
	// Posted is the status that the forge has for it.
	Posted CommitStatus `json:"posted,omitzero"`
}

// CommitStatus is what a forge is told of a commit.
type CommitStatus struct {
	State       v1.GitSourceState `json:"state"`
	Description string            `json:"description"`
	// Plan is the one to link to, or empty.
	Plan string `json:"plan,omitempty"`
}

// Failure is work that has failed, and is to be tried again.
type Failure struct {
	Message string    `json:"message,omitempty"`
	Count   int       `json:"count,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// RateLimited tells that nothing may be tried before then.
	RateLimited bool `json:"rateLimited,omitempty"`
}

// Due reports whether it is time to try again.
func (f Failure) Due(now time.Time) bool { return f.Count > 0 && !now.Before(f.RetryAt) }

// Waits reports whether it is too early for that.
func (f Failure) Waits(now time.Time) bool { return f.Count > 0 && now.Before(f.RetryAt) }

// Files holds the path of each document in the repository, by kind and name.
type Files map[string]string

// StateOf returns a source's state, which is empty before its first sync.
func StateOf(tx *db.Tx, source string) (state State, _ error) {
	err := readSealed(tx, "sealed_state", "source state ", source, &state)
	return state, err
}

// FilesOf returns the files that a source has last read.
func FilesOf(tx *db.Tx, source string) (files Files, _ error) {
	err := readSealed(tx, "sealed_files", "source files ", source, &files)
	return files, err
}

func readSealed(tx *db.Tx, column, place, source string, into any) error {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT `+column+` FROM git_sources WHERE name = ? AND workspace = @workspace`, source)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the state of source %s: %w", source, err)
	}
	return tx.Unseal(place+source, sealed, into)
}

// SaveState replaces the state of a source whose lease is held.
func SaveState(tx *db.Tx, source string, state State) error {
	tx.Notify(string(v1.KindSource), source)
	err := tx.Exec(`UPDATE git_sources SET sealed_state = ? WHERE name = ? AND workspace = @workspace`, tx.Seal("source state "+source, state), source)
	return db.Wrap(err, "store the state of source %s", source)
}

// SaveFiles replaces its files.
func SaveFiles(tx *db.Tx, source string, files Files) error {
	err := tx.Exec(`UPDATE git_sources SET sealed_files = ? WHERE name = ? AND workspace = @workspace`, tx.Seal("source files "+source, files), source)
	return db.Wrap(err, "store the files of source %s", source)
}

// DeleteState forgets a source's state and pull requests, and ends its lease. What it manages stays marked as its own.
func DeleteState(tx *db.Tx, source string) error {
	if err := DeletePulls(tx, source); err != nil {
		return err
	}
	err := tx.Exec(`DELETE FROM git_sources WHERE name = ? AND workspace = @workspace`, source)
	return db.Wrap(err, "delete the state of source %s", source)
}
