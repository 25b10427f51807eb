package inventory

import (
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"
)

// RecordSource has the records of a catalog. A server reads them when they are first asked for, since a
// change uses few of them. It is used from many goroutines, and gives the same answer each time.
type RecordSource interface {
	Record(name string) (Record, bool)
	// From yields the records in order, each with a position from which it is yielded again.
	From(position int) iter.Seq2[int, Record]
}

// OpenOver readies a catalog that has only some of its records in memory. Those come before the records
// of the same names in rest, and the removed ones are left out of that.
func OpenOver(contents Contents, rest RecordSource, removed ...string) *Catalog {
	c := Open(contents)
	c.rest, c.removed = rest, sets.New(removed...)
	return c
}

// Reopen returns the catalog as it would be once it is stored: with no problems, and no record stated.
func (c *Catalog) Reopen() *Catalog {
	return OpenOver(c.Contents, c.rest, c.removed.UnsortedList()...)
}

// IsPartial reports whether the catalog has records that are not in memory.
func (c *Catalog) IsPartial() bool { return c.rest != nil }

// Record returns the record with the given name.
func (c *Catalog) Record(name string) (Record, bool) {
	if i, inMemory := c.index[name]; inMemory {
		return c.Records[i], true
	}
	if c.rest == nil || c.removed.Has(name) {
		return Record{}, false
	}
	return c.rest.Record(name)
}

// Has reports whether there is such a record. A nil catalog has none.
func (c *Catalog) Has(name string) bool {
	if c == nil {
		return false
	}
	_, exists := c.Record(name)
	return exists
}

// From implements RecordSource.
func (c *Catalog) From(position int) iter.Seq2[int, Record] {
	if c.rest != nil {
		return c.overRestFrom(position)
	}
	return func(yield func(int, Record) bool) {
		for i := position; i < len(c.Records); i++ {
			if !yield(i, c.Records[i]) {
				return
			}
		}
	}
}

// overRestFrom yields the new records last, all at the position of the last stored one.
func (c *Catalog) overRestFrom(position int) iter.Seq2[int, Record] {
	return func(yield func(int, Record) bool) {
		last := position
		for i, stored := range c.rest.From(position) {
			last = i
			record, exists := c.Record(stored.Name)
			if exists && !yield(i, record) {
				return
			}
		}
		for _, record := range c.Records {
			_, stored := c.rest.Record(record.Name)
			if !stored && !yield(last, record) {
				return
			}
		}
	}
}

// Names returns the names of all records.
func (c *Catalog) Names() []string {
	var names []string
	for _, record := range c.From(0) {
		names = append(names, record.Name)
	}
	return names
}
