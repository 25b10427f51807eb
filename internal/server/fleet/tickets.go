package fleet

import (
	"encoding/json"
	"time"
)

// ticket is a value that a client carries for the server, so that any replica can take it back.
type ticket[T any] struct {
	Value   T
	Expires time.Time
}

// Issue seals a value for a while, for one purpose.
func Issue[T any](f *Fleet, purpose string, value T, life time.Duration) []byte {
	text, _ := json.Marshal(ticket[T]{value, f.Now().Add(life)}) // Its callers pass only strings.
	return f.store.Seal(purpose, text)
}

// Redeem is the reverse of Issue. It reports false for what is forged, for another purpose, or too old.
func Redeem[T any](f *Fleet, purpose string, sealed []byte) (T, bool) {
	var t ticket[T]
	text, err := f.store.Unseal(purpose, sealed)
	ok := err == nil && json.Unmarshal(text, &t) == nil && f.Now().Before(t.Expires)
	return t.Value, ok
}
