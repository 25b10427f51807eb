package revision

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Pool knows objects by their digests, and digests by the memory that an object's JSON is in, which never changes.
// So an object that many revisions share is hashed once, read once and held once. It is safe for concurrent use.
type Pool struct {
	Key Key

	mutex   sync.RWMutex
	objects map[string][]byte
	digests map[span]string
	// entries are those of indexes, by their text.
	entries map[string]v1.Object
	bytes   int
}

// span is a piece of memory. It keeps that from being used for anything else.
type span struct {
	start  *byte
	length int
}

// The pool starts over at maxPoolBytes. Each thing in it takes about itemBytes beside its text.
const maxPoolBytes, itemBytes = 32 << 20, 256

// Digest names an object's JSON.
func (p *Pool) Digest(object []byte) string {
	p.mutex.RLock()
	digest := p.digests[span{&object[0], len(object)}]
	p.mutex.RUnlock()
	if digest == "" {
		digest = p.Key.Digest(object)
		p.add(digest, object)
	}
	return digest
}

func (p *Pool) add(digest string, object []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.makeRoom(len(object))
	p.objects[digest], p.digests[span{&object[0], len(object)}] = object, digest
}

func (p *Pool) makeRoom(bytes int) {
	if p.objects == nil || p.bytes > maxPoolBytes {
		p.objects, p.digests, p.entries, p.bytes = map[string][]byte{}, map[span]string{}, map[string]v1.Object{}, 0
	}
	p.bytes += bytes + itemBytes
}

// Unpack is the reverse of Pack. It asks the source only for the objects that the pool lacks.
func (p *Pool) Unpack(digest string, source Source) (*Revision, error) {
	packed, err := source([]string{digest})
	if err != nil {
		return nil, fmt.Errorf("read revision %s: %w", digest, err)
	}
	index, err := p.decodeIndex(packed[digest])
	if err != nil {
		return nil, fmt.Errorf("read revision %s: %w", digest, err)
	}
	lacking, wanted := p.fillIn(index)
	if wanted == nil {
		return index, nil
	}

	read, err := source(wanted)
	if err != nil {
		return nil, fmt.Errorf("read the objects of revision %s: %w", digest, err)
	}
	for i, object := range lacking {
		if object.JSON = read[wanted[i]]; object.JSON == nil {
			return nil, fmt.Errorf("%s: revision %s has lost it", object.ObjectID, digest)
		}
		p.add(wanted[i], object.JSON)
	}
	return index, nil
}

// fillIn gives the objects of an index their JSON. It returns those for which the pool has none, with their digests.
func (p *Pool) fillIn(index *Revision) (lacking []*v1.Object, digests []string) {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	for _, section := range index.stored() {
		for i := range section.Objects {
			object := &section.Objects[i]
			digest := referenced(object.JSON)
			if object.JSON = p.objects[digest]; object.JSON == nil {
				lacking, digests = append(lacking, object), append(digests, digest)
			}
		}
	}
	return lacking, digests
}

// decodeIndex decodes each entry once. A fleet's indexes mostly have the same ones.
func (p *Pool) decodeIndex(text []byte) (*Revision, error) {
	index := &Revision{}
	groups, err := decodeExcept(gjson.ParseBytes(text), "groups", index)
	if err != nil {
		return nil, err
	}
	for _, written := range groups.ForEach {
		group := v1.ObjectGroup{Objects: []v1.Object{}}
		entries, err := decodeExcept(written, "objects", &group)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries.Array() {
			object, err := p.decodeEntry(entry.Raw)
			if err != nil {
				return nil, err
			}
			group.Objects = append(group.Objects, object)
		}
		index.Groups = append(index.Groups, group)
	}
	return index, nil
}

// decodeExcept decodes a JSON object but for one of its fields, which it returns.
func decodeExcept(object gjson.Result, name string, into any) (left gjson.Result, _ error) {
	if !object.IsObject() {
		return left, errors.New("it is missing, or not an index")
	}
	var others []string
	for key, value := range object.ForEach {
		if key.Str == name {
			left = value
		} else {
			others = append(others, key.Raw+":"+value.Raw)
		}
	}
	return left, json.Unmarshal([]byte("{"+strings.Join(others, ",")+"}"), into)
}

func (p *Pool) decodeEntry(text string) (v1.Object, error) {
	p.mutex.RLock()
	object, known := p.entries[text]
	p.mutex.RUnlock()
	if known {
		return object, nil
	}
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		return object, err
	}
	object.Secrets, object.Ignore = slices.Clip(object.Secrets), slices.Clip(object.Ignore) // They are shared from now on.
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.makeRoom(2 * len(text))
	p.entries[strings.Clone(text)] = object
	return object, nil
}
