package engine

import (
	"errors"
	"reflect"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Meter holds templates that another engine runs to the limits of a render. Each method fails once one is passed.
type Meter struct{ e evaluator }

// Usage is what a Meter has counted.
type Usage struct{ steps, made, work int }

// Meter returns one that counts against the render.
func (r *Render) Meter() *Meter {
	return &Meter{evaluator{Render: r, source: &Source{}, action: &parse.PipeNode{}}}
}

func (m *Meter) count(charge func()) (err error) {
	var problems v1.Problems
	defer func() {
		if problems != nil {
			err = errors.New(problems[0].Message)
		}
	}()
	defer rescue(&problems)
	charge()
	return nil
}

// Usage returns all that the render has used.
func (m *Meter) Usage() Usage { return Usage{m.e.steps, m.e.made, m.e.work} }

// Add counts what was used elsewhere, as by a render that several clusters share.
func (m *Meter) Add(u Usage) error {
	return m.count(func() {
		m.e.steps += u.steps - 1
		m.e.step()
		m.e.allocate(u.made)
		m.e.spend(u.work)
	})
}

// Step counts a loop's turn or a template's call, which has so many nodes and stands at a depth of calls.
func (m *Meter) Step(nodes, depth int) error {
	return m.count(func() {
		if depth > MaxDepth {
			m.e.passLimit("%d templates calling each other", MaxDepth)
		}
		m.e.step()
		m.e.spend(nodes)
	})
}

// Spend counts operations.
func (m *Meter) Spend(operations int) error { return m.count(func() { m.e.spend(operations) }) }

// Afford refuses, before it is made, a result of so many bytes that would not fit.
func (m *Meter) Afford(bytes float64) error { return m.count(func() { m.e.afford(bytes) }) }

// Allocate counts a value of so many nodes, with so many bytes of text.
func (m *Meter) Allocate(nodes, bytes int) error {
	return m.count(func() { m.e.allocate(nodes*bytesPerNode + bytes) })
}

// Foresee counts a call of a sprig function whose result or running time can far exceed its input.
func (m *Meter) Foresee(name string, args []any) error {
	return m.count(func() {
		before := m.e.work
		m.size(reflect.ValueOf(args), 0)
		m.e.foresee(name, args, m.e.work-before)
	})
}

// Made counts a function's result, but not what that shares with its arguments.
func (m *Meter) Made(value reflect.Value) error {
	return m.count(func() {
		m.e.spend(operationsPerCall)
		if value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		switch value.Kind() {
		case reflect.String:
			m.e.allocate(value.Len())
		case reflect.Slice:
			m.e.allocate(value.Len() * int(value.Type().Elem().Size()))
		case reflect.Map:
			m.e.allocate(value.Len() * bytesPerEntry)
		default:
		}
	})
}

// Read counts going through all of a value, and returns about how long it is when printed.
// It refuses one that holds itself, on which fmt would overflow the stack.
func (m *Meter) Read(value reflect.Value) (bytes int, err error) {
	err = m.count(func() { bytes = m.size(value, 0) })
	return bytes, err
}

func (m *Meter) size(value reflect.Value, depth int) (bytes int) {
	if m.e.spend(1); depth > v1.MaxNodeDepth {
		m.e.passLimit("%d levels in a value", v1.MaxNodeDepth)
	}
	add := func(item reflect.Value) {
		bytes += 2*depth + m.size(item, depth+1)
		m.e.afford(float64(bytes))
	}
	switch value.Kind() {
	case reflect.Interface, reflect.Pointer:
		return m.size(value.Elem(), depth)
	case reflect.String:
		m.e.spend(value.Len() / bytesPerOperation)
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
