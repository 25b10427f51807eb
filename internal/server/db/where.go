package db

import "strings"

// Where builds a WHERE clause. Users' text goes only into its arguments.
type Where struct {
	clauses []string
	Args    []any
}

// Add adds a condition.
func (w *Where) Add(clause string, args ...any) {
	w.clauses = append(w.clauses, "("+clause+")")
	w.Args = append(w.Args, args...)
}

// Equal adds that a column has a value, unless that is empty.
func (w *Where) Equal(column, value string) {
	if value != "" {
		w.Add(column+` = ?`, value)
	}
}

// Contains adds that an expression contains a text in any case, unless that is empty.
func (w *Where) Contains(expression, text string) {
	if text != "" {
		escaped := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(strings.ToLower(text))
		w.Add(`LOWER(`+expression+`) LIKE ? ESCAPE '\'`, "%"+escaped+"%")
	}
}

func (w *Where) String() string {
	return strings.Join(append([]string{"TRUE"}, w.clauses...), " AND ")
}

// Placeholders returns "(?, ?)" for a count of two.
func Placeholders(count int) string { return "(" + strings.Repeat(", ?", count)[2:] + ")" }
