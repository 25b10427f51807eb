package planner

import (
	"cmp"
	"context"
	"iter"
	"math"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
)

// maxLookups is how many records or claims are read one by one. A plan that wants more reads all at once.
const maxLookups = 1000

// lazyReader reads for the pure core, which cannot take errors. It keeps the first, and then finds nothing more.
//
// Its reads are later than the plan's snapshot. That is safe: a version never changes,
// and the records and claims of a plan are checked again when it starts and when it is released.
type lazyReader struct {
	ctx context.Context
	db  *db.DB
	// mutex also guards what its users keep.
	mutex sync.Mutex
	err   error
}

// Err returns the first failure. Nothing that was worked out after it can be trusted.
func (l *lazyReader) Err() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.err
}

func (l *lazyReader) fail(err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.err = cmp.Or(l.err, err)
}

// lazyRead needs the mutex.
func lazyRead[T any](l *lazyReader, read func(*db.Tx) (T, error)) T {
	var result T
	if l.err == nil {
		l.err = l.db.Peek(l.ctx, auth.Read, func(tx *db.Tx) (err error) {
			result, err = read(tx)
			return err
		})
	}
	return result
}

// templates returns a function that reads the whole of each version once.
func (l *lazyReader) templates(outlines map[v1.TemplateRef]*v1.TemplateDocument) func(v1.TemplateRef) *v1.TemplateDocument {
	known := map[v1.TemplateRef]*v1.TemplateDocument{}
	return func(ref v1.TemplateRef) *v1.TemplateDocument {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if known[ref] == nil {
			whole := lazyRead(l, func(tx *db.Tx) (*v1.TemplateDocument, error) { return librarydb.Template(tx, ref) })
			known[ref] = cmp.Or(whole, outlines[ref])
		}
		return known[ref]
	}
}

// lazyRecords is the inventory.RecordSource of a stored catalog.
type lazyRecords struct {
	*lazyReader
	catalog *librarydb.Catalog
	// known has nil for a name that no record has.
	known map[string]*inventory.Record
	// first are the first records in the catalog's order, and complete tells that those are all.
	first    []*inventory.Record
	complete bool
	lookups  int
}

func newLazyRecords(reader *lazyReader, catalog *librarydb.Catalog) *lazyRecords {
	return &lazyRecords{lazyReader: reader, catalog: catalog, known: map[string]*inventory.Record{}}
}

func (l *lazyRecords) Record(name string) (inventory.Record, bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if _, asked := l.known[name]; !asked && !l.complete {
		l.lookUp(name)
	}
	if record := l.known[name]; record != nil {
		return *record, true
	}
	return inventory.Record{}, false
}

func (l *lazyRecords) lookUp(name string) {
	l.lookups++
	if l.lookups > maxLookups {
		l.readFirst(math.MaxInt32)
		return
	}
	l.known[name] = nil
	for _, record := range lazyRead(l.lazyReader, func(tx *db.Tx) ([]inventory.Record, error) { return l.catalog.Records(tx, []string{name}) }) {
		l.known[name] = &record
	}
}

// readFirst reads from the start, so that no record is missed if others have been archived since the last read.
func (l *lazyRecords) readFirst(count int) {
	records := lazyRead(l.lazyReader, func(tx *db.Tx) ([]inventory.Record, error) { return l.catalog.FirstRecords(tx, count) })
	listed := sets.New(l.first...)
	for _, record := range records {
		if _, asked := l.known[record.Name]; !asked {
			l.known[record.Name] = &record
		}
		if known := l.known[record.Name]; known != nil && !listed.Has(known) {
			l.first = append(l.first, known)
		}
	}
	l.complete = len(records) < count
}

func (l *lazyRecords) From(position int) iter.Seq2[int, inventory.Record] {
	return func(yield func(int, inventory.Record) bool) {
		for i := position; ; i++ {
			record := l.at(i)
			if record == nil || !yield(i, *record) {
				return
			}
		}
	}
}

func (l *lazyRecords) at(position int) *inventory.Record {
	const minPage, growth = 64, 8
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for count := max(minPage, position*growth); position >= len(l.first); count *= growth {
		if l.complete {
			return nil
		}
		l.readFirst(count)
	}
	return l.first[position]
}

// lazyHoldings is the inventory.Holdings of a workspace.
type lazyHoldings struct {
	*lazyReader
	holders  map[inventory.Claim][]inventory.Holder
	reserved map[string][]inventory.Claim
	// all answers the rest, once it has been read.
	all *inventory.HoldingIndex
}

func newLazyHoldings(reader *lazyReader) *lazyHoldings {
	return &lazyHoldings{lazyReader: reader, holders: map[inventory.Claim][]inventory.Holder{}, reserved: map[string][]inventory.Claim{}}
}

// index returns one that has at least what a query finds.
func (l *lazyHoldings) index(query func(*db.Tx) ([]inventory.Holding, error)) inventory.HoldingIndex {
	if l.all == nil && len(l.holders)+len(l.reserved) >= maxLookups {
		l.all = new(inventory.IndexHoldings(lazyRead(l.lazyReader, claims.All)))
	}
	if l.all != nil {
		return *l.all
	}
	return inventory.IndexHoldings(lazyRead(l.lazyReader, query))
}

func (l *lazyHoldings) On(claim inventory.Claim) []inventory.Holder {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if _, asked := l.holders[claim]; !asked {
		l.holders[claim] = l.index(func(tx *db.Tx) ([]inventory.Holding, error) { return claims.On(tx, claim) }).On(claim)
	}
	return l.holders[claim]
}

func (l *lazyHoldings) ReservedFor(cluster string) []inventory.Claim {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if _, asked := l.reserved[cluster]; !asked {
		index := l.index(func(tx *db.Tx) ([]inventory.Holding, error) { return claims.OfUnits(tx, cluster) })
		l.reserved[cluster] = index.ReservedFor(cluster)
	}
	return l.reserved[cluster]
}
