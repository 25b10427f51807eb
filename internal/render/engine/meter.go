package engine

import (
	"errors"
	"reflect"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Meter applies the limits of a render to templates that another engine runs. Each method fails once a limit is
// exceeded.
type Meter struct{ tracker tracker }

// Usage is what a Meter has counted.
type Usage struct{ Steps, Made, Work int }

// Since returns what has been used beyond an earlier usage.
func (u Usage) Since(earlier Usage) Usage {
	return Usage{u.Steps - earlier.Steps, u.Made - earlier.Made, u.Work - earlier.Work}
}

// Meter returns a Meter that counts against the render.
func (r *Render) Meter() *Meter {
	return &Meter{tracker{Render: r, source: &Source{}, action: &parse.PipeNode{}}}
}

// count calls charge, and returns the problem with which that stops as an error.
func (m *Meter) count(charge func()) (err error) {
	var problems v1.Problems
	defer func() {
		if problems != nil {
			err = errors.New(problems[0].Message)
		}
	}()
	defer recoverProblem(&problems)
	charge()
	return nil
}

// Usage returns all that the render has used.
func (m *Meter) Usage() Usage { return Usage{m.tracker.steps, m.tracker.made, m.tracker.work} }

// Add counts what was used elsewhere, as by a render that several clusters share.
func (m *Meter) Add(u Usage) error {
	return m.count(func() {
		m.tracker.steps += u.Steps - 1
		m.tracker.step()
		m.tracker.allocate(u.Made)
		m.tracker.spend(u.Work)
	})
}

// Step counts a loop iteration or a template call, with the nodes of its body and its call depth.
func (m *Meter) Step(nodes, depth int) error {
	return m.count(func() {
		if depth > MaxDepth {
			m.tracker.failLimit("%d templates calling each other", MaxDepth)
		}
		m.tracker.step()
		m.tracker.spend(nodes)
	})
}

// Spend counts operations.
func (m *Meter) Spend(operations int) error { return m.count(func() { m.tracker.spend(operations) }) }

// Afford fails if a result of this size would not fit. Call it before the allocation. It counts nothing.
func (m *Meter) Afford(bytes float64) error { return m.count(func() { m.tracker.ensureFits(bytes) }) }

// Allocate counts a value by its nodes and the bytes of its text.
func (m *Meter) Allocate(nodes, bytes int) error {
	return m.count(func() { m.tracker.allocate(nodes*bytesPerNode + bytes) })
}

// Estimate counts a call of a sprig function whose result or running time can far exceed its input.
func (m *Meter) Estimate(name string, args []any) error {
	return m.count(func() {
		before := m.tracker.work
		m.size(reflect.ValueOf(args), 0)
		m.tracker.estimate(name, args, m.tracker.work-before)
	})
}

// Made counts a function's result, but not what that shares with its arguments.
func (m *Meter) Made(value reflect.Value) error {
	return m.count(func() {
		m.tracker.spend(operationsPerCall)
		if value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		switch value.Kind() {
		case reflect.String:
			m.tracker.allocate(value.Len())
		case reflect.Slice:
			m.tracker.allocate(value.Len() * int(value.Type().Elem().Size()))
		case reflect.Map:
			m.tracker.allocate(value.Len() * bytesPerEntry)
		default:
		}
	})
}

// Read counts a traversal of a value, and returns about how long it is when printed.
// It refuses a value that contains itself, on which fmt would overflow the stack.
func (m *Meter) Read(value reflect.Value) (bytes int, err error) {
	err = m.count(func() { bytes = m.size(value, 0) })
	return bytes, err
}

func (m *Meter) size(value reflect.Value, depth int) (bytes int) {
	m.tracker.spend(1)
	if depth > v1.MaxNodeDepth {
		m.tracker.failLimit("%d levels in a value", v1.MaxNodeDepth)
	}
	add := func(item reflect.Value) {
		bytes += 2*depth + m.size(item, depth+1)
		m.tracker.ensureFits(float64(bytes))
	}
	switch value.Kind() {
	case reflect.Interface, reflect.Pointer:
		return m.size(value.Elem(), depth)
	case reflect.String:
		m.tracker.spend(value.Len() / bytesPerOperation)
		return value.Len()
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return value.Len()
		}
		for i := range value.Len() {
			add(value.Index(i))
		}
	case reflect.Map:
		for entries := value.MapRange(); entries.Next(); {
			add(entries.Key())
			add(entries.Value())
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Type().Field(i).IsExported() {
				add(value.Field(i))
			}
		}
	default:
	}
	return bytes + bytesPerItem
}

// Parse waits for the memory that parsing this many keys and values takes.
func (m *Meter) Parse(nodes int) error {
	return m.count(func() { m.tracker.useMemory(nodes * bytesPerParsedNode) })
}
