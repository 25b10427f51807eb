package httpapi

import (
	"strings"
	"testing"
)

func TestABodyWeighsWhatItsFilesMayBecome(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("x", 5<<20)
	for start, alone := range map[string]bool{
		`{"files": [{"content": "`:                 true,
		`{"then": "a,b", "Draft": {"content": "`:   true,
		`{"records": {"import": {"content": "`:     true,
		`{"fil\u0065s": [{"content": "`:            true,
		`{"documents": [{"files": 1, "content": "`: false,
	} {
		var shape jsonShape
		shape.scan([]byte(start + text))
		if weight := shape.weight(int64(len(text))); (weight == maxBodyValues) != alone {
			t.Errorf("%s weighs %d", start, weight)
		}
	}
}
