package gitrepo

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	maxObjects     = 5 * MaxFiles
	maxCommitBytes = 1 << 20
	maxTreeBytes   = 8 << 20
	// maxBaseBytes bounds the work on deltas, each of which reads its whole base.
	maxBaseBytes = 8 * MaxBytes
)

// unpacker stores the objects of one pack as they arrive. It checks each size before it unpacks that much.
type unpacker struct {
	store   *store
	scanner *packfile.Scanner
	// hashes are by the objects' offsets in the pack.
	hashes           map[int64]plumbing.Hash
	bytes, baseBytes int64
}

// unpack returns the commits in a pack. If it fails, it has stored nothing.
func (s *store) unpack(ctx context.Context, pack io.Reader) (commits []plumbing.Hash, err error) {
	if err := s.open(); err != nil {
		return nil, err
	}
	before := s.size
	u := unpacker{store: s, scanner: packfile.NewScanner(pack), hashes: map[int64]plumbing.Hash{}}
	if err := u.readAll(ctx); err != nil {
		s.truncate(before)
		return nil, fmt.Errorf("read the pack: %w", err)
	}
	for _, hash := range u.hashes {
		if s.objects[hash].kind == plumbing.CommitObject {
			commits = append(commits, hash)
		}
	}
	return commits, nil
}

func (u *unpacker) readAll(ctx context.Context) error {
	_, count, err := u.scanner.Header()
	if err != nil {
		return err
	}
	if count > maxObjects {
		return errTooManyFiles
	}
	for range count {
		if err := ctx.Err(); err != nil {
			return err
		}
		header, err := u.scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		u.hashes[header.Offset], err = u.readObject(header)
		if err != nil {
			return err
		}
	}
	_, err = u.scanner.Checksum()
	return err
}

func (u *unpacker) readObject(header *packfile.ObjectHeader) (plumbing.Hash, error) {
	if err := u.admit(header.Type, uint64(header.Length)); err != nil {
		return plumbing.ZeroHash, err
	}
	switch header.Type {
	case plumbing.OFSDeltaObject:
		return u.readDelta(u.hashes[header.OffsetReference])
	case plumbing.REFDeltaObject:
		return u.readDelta(header.Reference)
	default:
		return u.store.add(header.Type, header.Length, u.copyContent)
	}
}

func (u *unpacker) copyContent(w io.Writer) (int64, error) {
	written, _, err := u.scanner.NextObject(w) // It stops at the size in the header.
	return written, err
}

func (u *unpacker) readDelta(baseHash plumbing.Hash) (plumbing.Hash, error) {
	stored, ok := u.store.objects[baseHash]
	if !ok {
		return plumbing.ZeroHash, packfile.ErrReferenceDeltaNotFound
	}
	var delta bytes.Buffer
	if _, err := u.copyContent(&delta); err != nil {
		return plumbing.ZeroHash, err
	}
	size, err := resultSize(delta.Bytes())
	if err != nil {
		return plumbing.ZeroHash, err
	}
	u.bytes -= int64(delta.Len()) // The result counts instead, if it is larger.
	if err := u.admit(stored.kind, max(size, uint64(delta.Len()))); err != nil {
		return plumbing.ZeroHash, err
	}
	u.baseBytes += stored.size
	if u.baseBytes > maxBaseBytes {
		return plumbing.ZeroHash, exceeds("the work on the pack's deltas", maxBaseBytes)
	}
	base, err := u.store.read(baseHash, stored.kind)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	content, err := packfile.PatchDelta(base, delta.Bytes())
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return u.store.addBytes(stored.kind, content)
}

// resultSize reads the second of the two sizes that a delta starts with.
func resultSize(delta []byte) (uint64, error) {
	_, first := binary.Uvarint(delta)
	size, second := binary.Uvarint(delta[max(first, 0):])
	if first <= 0 || second <= 0 {
		return 0, packfile.ErrInvalidDelta
	}
	return size, nil
}

func (u *unpacker) admit(kind plumbing.ObjectType, size uint64) error {
	switch {
	case kind == plumbing.CommitObject && size > maxCommitBytes:
		return exceeds("a commit's message", maxCommitBytes)
	case kind == plumbing.TreeObject && size > maxTreeBytes:
		return exceeds("the list of a folder's files", maxTreeBytes)
	case size > MaxFileBytes:
		return exceeds("a file", MaxFileBytes)
	}
	u.bytes += int64(size)
	if u.bytes > MaxBytes {
		return exceeds("the repository", MaxBytes)
	}
	return nil
}
