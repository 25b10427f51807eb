package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxStoreBytes bounds all that one Repo holds.
const maxStoreBytes = 4 * MaxBytes

// store holds unpacked objects in one temporary file. That has no name, so not even a crash leaves it behind.
type store struct {
	file    *os.File
	size    int64
	objects map[plumbing.Hash]storedObject
}

type storedObject struct {
	kind         plumbing.ObjectType
	offset, size int64
}

func (s *store) open() error {
	if s.file != nil {
		return nil
	}
	file, err := os.CreateTemp("", "slipway-git-")
	if err != nil {
		return fmt.Errorf("create a temporary file: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return errors.Join(fmt.Errorf("unlink a temporary file: %w", err), file.Close())
	}
	s.file, s.objects = file, map[plumbing.Hash]storedObject{}
	return nil
}

func (s *store) close() error {
	file := s.file
	*s = store{}
	if file == nil {
		return nil
	}
	return file.Close()
}

// add stores an object, whose content a function writes. Its hash is computed here, and never taken from the server.
func (s *store) add(kind plumbing.ObjectType, size int64, write func(io.Writer) (int64, error)) (plumbing.Hash, error) {
	if s.size+size > maxStoreBytes {
		return plumbing.ZeroHash, exceeds("what one sync fetches", maxStoreBytes)
	}
	hasher := plumbing.NewHasher(kind, size)
	written, err := write(io.MultiWriter(hasher, io.NewOffsetWriter(s.file, s.size)))
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if written != size {
		return plumbing.ZeroHash, errors.New("an object is shorter than its header says")
	}
	hash := hasher.Sum()
	if !s.has(hash) {
		s.objects[hash] = storedObject{kind, s.size, size}
		s.size += size
	}
	return hash, nil
}

func (s *store) addBytes(kind plumbing.ObjectType, content []byte) (plumbing.Hash, error) {
	return s.add(kind, int64(len(content)), func(w io.Writer) (int64, error) {
		n, err := w.Write(content)
		return int64(n), err
	})
}

// truncate forgets what has been added since the store had a size.
func (s *store) truncate(size int64) {
	maps.DeleteFunc(s.objects, func(_ plumbing.Hash, o storedObject) bool { return o.offset+o.size > size })
	s.size = size
}

func (s *store) has(hash plumbing.Hash) bool {
	_, ok := s.objects[hash]
	return ok
}

func (s *store) reader(hash plumbing.Hash, kind plumbing.ObjectType) (*io.SectionReader, error) {
	o, ok := s.objects[hash]
	if !ok {
		return nil, fmt.Errorf("the %s %s has not been fetched", kind, hash)
	}
	if o.kind != kind {
		return nil, fmt.Errorf("%s is a %s, not a %s", hash, o.kind, kind)
	}
	return io.NewSectionReader(s.file, o.offset, o.size), nil
}

func (s *store) read(hash plumbing.Hash, kind plumbing.ObjectType) ([]byte, error) {
	reader, err := s.reader(hash, kind)
	if err != nil {
		return nil, err
	}
	content := make([]byte, reader.Size())
	if _, err := io.ReadFull(reader, content); err != nil {
		return nil, fmt.Errorf("read the %s %s: %w", kind, hash, err)
	}
	return content, nil
}

// decode reads a commit or a tree.
func (s *store) decode(hash plumbing.Hash, kind plumbing.ObjectType, into interface {
	Decode(plumbing.EncodedObject) error
}) error {
	content, err := s.read(hash, kind)
	if err != nil {
		return err
	}
	var encoded plumbing.MemoryObject
	encoded.SetType(kind)
	_, _ = encoded.Write(content) // It is in memory.
	if err := into.Decode(&encoded); err != nil {
		return fmt.Errorf("the %s %s is malformed", kind, hash)
	}
	return nil
}
