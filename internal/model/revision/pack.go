package revision

import (
	"bytes"
	"encoding/json"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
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
func (p *Pool) Pack(r *Revision) (Packed, error) {
	packed := Packed{Blobs: map[string][]byte{}}
	index, err := r.mapObjects(func(object json.RawMessage) (json.RawMessage, error) {
		digest := p.Digest(object)
		packed.Blobs[digest] = object
		return []byte(`"` + digest + `"`), nil
	})
	if err != nil {
		return Packed{}, err
	}
	text, err := json.Marshal(index)
	packed.Digest = p.Key.Digest(text)
	packed.Blobs[packed.Digest] = text
	return packed, err
}

// Source returns blobs by their digests. It may leave out those that it does not have.
type Source func(digests []string) (map[string][]byte, error)

// Index returns a packed revision without the JSON of its objects.
func Index(digest string, source Source) (*Revision, error) {
	var index Revision
	blobs, err := source([]string{digest})
	if err == nil {
		err = json.Unmarshal(blobs[digest], &index)
	}
	if err != nil {
		return nil, fmt.Errorf("read revision %s: %w", digest, err)
	}
	return &index, nil
}

// Digests returns the blobs that an index refers to.
func (r *Revision) Digests() (digests []string) {
	for _, object := range Objects(r.stored()) {
		digests = append(digests, referenced(object.JSON))
	}
	return digests
}

func referenced(reference json.RawMessage) string { return string(bytes.Trim(reference, `"`)) }

// Unpack is the reverse of Pack.
func Unpack(digest string, source Source) (*Revision, error) {
	r, err := Index(digest, source)
	if err != nil {
		return nil, err
	}
	if err := Load(r.stored(), source); err != nil {
		return nil, fmt.Errorf("read revision %s: %w", digest, err)
	}
	return r, nil
}

func (r *Revision) mapObjects(change func(json.RawMessage) (json.RawMessage, error)) (*Revision, error) {
	sections := r.stored()
	for i, section := range sections {
		sections[i].Objects = make([]v1.Object, len(section.Objects))
		for j, object := range section.Objects {
			var err error
			if object.JSON, err = change(object.JSON); err != nil {
				return nil, fmt.Errorf("%s: %w", object.ObjectID, err)
			}
			sections[i].Objects[j] = object
		}
	}
	return r.withSections(sections), nil
}

// withSections returns a copy with other sections in the place of its stored ones.
func (r *Revision) withSections(sections []v1.ObjectGroup) *Revision {
	groups := len(r.Infrastructure)
	standby := groups + len(r.Groups)
	changed := *r
	changed.Infrastructure, changed.Groups = sections[:groups:groups], sections[groups:standby:standby]
	if r.Standby != nil {
		changed.Standby = sections[standby:]
	}
	return &changed
}
