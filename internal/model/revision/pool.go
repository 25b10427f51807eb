package revision

import (
	"fmt"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Pool knows objects by their digests, and digests by the memory that an object's JSON is in, which never changes.
// So an object that many revisions share is hashed once, read once and held once. It is safe for concurrent use.
type Pool struct {
	Key Key

	mutex   sync.RWMutex
	objects map[string][]byte
	digests map[span]string
	bytes   int
}

// span is a piece of memory. It keeps that from being used for anything else.
type span struct {
	start  *byte
	length int
}

// The pool starts over at maxPoolBytes. An object takes about entryBytes beside its JSON.
const maxPoolBytes, entryBytes = 32 << 20, 256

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
	if p.objects == nil || p.bytes > maxPoolBytes {
		p.objects, p.digests, p.bytes = map[string][]byte{}, map[span]string{}, 0
	}
	p.objects[digest], p.digests[span{&object[0], len(object)}] = object, digest
	p.bytes += len(object) + entryBytes
}

// Unpack is the reverse of Pack. It asks the source only for the objects that the pool lacks.
func (p *Pool) Unpack(digest string, source Source) (*Revision, error) {
	index, err := Index(digest, source)
	if err != nil {
		return nil, err
	}
	lacking := map[string][]*v1.Object{}
	var wanted []string
	p.mutex.RLock()
	for _, section := range index.Sections() {
		for i := range section.Objects {
			object := &section.Objects[i]
			name := referenced(object.JSON)
			if object.JSON = p.objects[name]; object.JSON == nil {
				lacking[name], wanted = append(lacking[name], object), append(wanted, name)
			}
		}
	}
	p.mutex.RUnlock()
	if wanted == nil {
		return index, nil
	}

	read, err := source(wanted)
	if err != nil {
		return nil, fmt.Errorf("read the objects of revision %s: %w", digest, err)
	}
	for name, objects := range lacking {
		if read[name] == nil {
			return nil, fmt.Errorf("%s: revision %s has lost it", objects[0].ObjectID, digest)
		}
		p.add(name, read[name])
		for _, object := range objects {
			object.JSON = read[name]
		}
	}
	return index, nil
}
