package db

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// spoolMemory is how many bytes a Spool holds before it writes them to its file.
const spoolMemory = 4 << 20

// Spool collects encrypted blobs that may be stored later, in a temporary file if they are many.
// It is safe for concurrent use, and must be closed.
type Spool struct {
	db    *DB
	mutex sync.Mutex
	spans map[string]span
	// The blobs follow each other: written bytes in the file, then those of tail.
	file    *os.File
	written int64
	tail    []byte
}

type span struct {
	offset, length int64
	saved          bool
}

// NewSpool returns an empty one.
func (d *DB) NewSpool() *Spool { return &Spool{db: d, spans: map[string]span{}} }

// Size returns the bytes of all its blobs.
func (s *Spool) Size() int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.written + int64(len(s.tail))
}

func (s *Spool) has(digest string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, found := s.spans[digest]
	return found
}

// Add encrypts a blob and keeps it, unless it has that one already.
func (s *Spool) Add(digest string, content []byte) error {
	if s.has(digest) {
		return nil
	}
	sealed := s.db.SealBlob(digest, content)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.spans[digest] = span{offset: s.written + int64(len(s.tail)), length: int64(len(sealed))}
	s.tail = append(s.tail, sealed...)
	if len(s.tail) < spoolMemory {
		return nil
	}
	if err := s.writeTail(); err != nil {
		return fmt.Errorf("keep new objects in a temporary file: %w", err)
	}
	return nil
}

func (s *Spool) writeTail() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "slipway-blobs-"); err != nil {
			return err
		}
		// Without a name, it cannot outlast a crash.
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.WriteAt(s.tail, s.written); err != nil {
		return err
	}
	s.written += int64(len(s.tail))
	s.tail = s.tail[:0]
	return nil
}

func (s *Spool) read(at span) ([]byte, error) {
	if at.offset >= s.written {
		return s.tail[at.offset-s.written:][:at.length], nil
	}
	sealed := make([]byte, at.length)
	_, err := s.file.ReadAt(sealed, at.offset)
	return sealed, Wrap(err, "read new objects from their temporary file")
}

// Save stores the blobs that it has not stored yet, a chunk at a time. Those that nothing comes to refer to are pruned later.
func (s *Spool) Save(ctx context.Context, right auth.Right) error {
	const chunkBlobs, chunkBytes = 500, 2 << 20
	s.mutex.Lock()
	defer s.mutex.Unlock()
	chunk, size := Blobs{}, 0
	// In the index's order, so that each of its pages is written once.
	digests := slices.DeleteFunc(slices.Sorted(maps.Keys(s.spans)), func(digest string) bool { return s.spans[digest].saved })
	for i, digest := range digests {
		sealed, err := s.read(s.spans[digest])
		if err != nil {
			return err
		}
		chunk[digest] = sealed
		size += len(sealed)
		if len(chunk) < chunkBlobs && size < chunkBytes && i < len(digests)-1 {
			continue
		}
		if err := s.db.WriteShared(ctx, right, func(tx *Tx) error { return tx.SaveBlobs(chunk) }); err != nil {
			return err
		}
		for digest := range chunk {
			s.spans[digest] = span{saved: true}
		}
		chunk, size = Blobs{}, 0
	}
	return nil
}

// Close discards the blobs.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing will read what it may have failed to write.
	}
}
