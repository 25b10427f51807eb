package gitrepo

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

// packed returns an object as a pack has it. Its header may state any size.
func packed(kind plumbing.ObjectType, size uint64, base, content []byte) []byte {
	object := bytes.NewBuffer(binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(size&15)}, size>>4))
	object.Write(base)
	zipped := zlib.NewWriter(object)
	_, _ = zipped.Write(content)
	_ = zipped.Close()
	return object.Bytes()
}

func TestAPackIsRefusedByItsSizesBeforeItIsUnpacked(t *testing.T) {
	t.Parallel()
	content := []byte("some text")
	blob, hash := packed(plumbing.BlobObject, uint64(len(content)), nil, content), plumbing.ComputeHash(plumbing.BlobObject, content)
	delta := binary.AppendUvarint([]byte{byte(len(content))}, 1<<40)
	for want, pack := range map[string]struct {
		count   uint32
		objects []byte
	}{
		"exceeds the limit of 50000 files": {1 << 30, nil},
		"a file exceeds the limit":         {2, packed(plumbing.BlobObject, MaxFileBytes+1, nil, nil)},
		"a file exceeds the limit of 100":  {2, packed(plumbing.REFDeltaObject, uint64(len(delta)), hash[:], delta)},
		"message exceeds the limit":        {2, packed(plumbing.CommitObject, maxCommitBytes+1, nil, nil)},
		"exceeds declared size":            {2, packed(plumbing.BlobObject, 1, nil, make([]byte, 1<<20))},
		"shorter than its header says":     {2, packed(plumbing.BlobObject, 100, nil, content)},
		"checksum mismatch":                {1, make([]byte, 20)},
		"EOF":                              {2, nil},
	} {
		var s store
		header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), pack.count)
		_, err := s.unpack(t.Context(), bytes.NewReader(slices.Concat(header, blob, pack.objects)))
		if err == nil || !strings.Contains(err.Error(), want) || s.has(hash) {
			t.Errorf("got %v, want %s and nothing stored", err, want)
		}
		if err := s.close(); err != nil {
			t.Error(err)
		}
	}
}

func TestTheObjectsOfAPackCountTogether(t *testing.T) {
	t.Parallel()
	var u unpacker
	for i, fits := range []bool{true, true, false} {
		if err := u.admit(plumbing.BlobObject, MaxFileBytes); (err == nil) != fits {
			t.Errorf("file %d: %v", i+1, err)
		}
	}
}
