package revision

import (
	"encoding/json"
	"fmt"
)

// Packed is a revision as content-addressed blobs: one for each object, which
// clusters share, and an index that lists them.
type Packed struct {
	// Digest names the index, and so the revision.
	Digest string
	Blobs  map[string][]byte
}

// Pack splits a revision into blobs. Its index is the revision with each
// object's JSON replaced by the digest of that JSON.
func (r *Revision) Pack(key Key) (Packed, error) {
	packed := Packed{Blobs: map[string][]byte{}}
	index, err := r.mapObjects(func(object json.RawMessage) (json.RawMessage, error) {
		digest := key.Digest(object)
		packed.Blobs[digest] = object
		return json.Marshal(digest)
	})
	if err != nil {
		return Packed{}, err
	}
	text, err := json.Marshal(index)
	packed.Digest = key.Digest(text)
	packed.Blobs[packed.Digest] = text
	return packed, err
}

// Index returns a packed revision without the JSON of its objects.
func Index(digest string, blob func(digest string) ([]byte, error)) (*Revision, error) {
	var index Revision
	text, err := blob(digest)
	if err == nil {
		err = json.Unmarshal(text, &index)
	}
	if err != nil {
		return nil, fmt.Errorf("read revision %s: %w", digest, err)
	}
	return &index, nil
}

// Unpack is the reverse of Pack.
func Unpack(digest string, blob func(digest string) ([]byte, error)) (*Revision, error) {
	index, err := Index(digest, blob)
	if err != nil {
		return nil, err
	}
	return index.mapObjects(func(reference json.RawMessage) (json.RawMessage, error) {
		var object string
		if err := json.Unmarshal(reference, &object); err != nil {
			return nil, err
		}
		return blob(object)
	})
}

func (r *Revision) mapObjects(change func(json.RawMessage) (json.RawMessage, error)) (*Revision, error) {
	sections := r.Sections()
	for i, section := range sections {
		sections[i].Objects = make([]Object, len(section.Objects))
		for j, object := range section.Objects {
			var err error
			if object.JSON, err = change(object.JSON); err != nil {
				return nil, fmt.Errorf("%s: %w", object.ID, err)
			}
			sections[i].Objects[j] = object
		}
	}
	n := len(r.Infrastructure)
	return &Revision{Infrastructure: sections[:n:n], Groups: sections[n:], Health: r.Health}, nil
}
