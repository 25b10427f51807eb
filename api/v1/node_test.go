package v1_test

import (
	"bytes"
	"encoding/json"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestANodeKeepsKeyOrderAndExactNumbers(t *testing.T) {
	t.Parallel()
	const text = `{"z":1.30,"a":9007199254740993}`
	node, err := v1.NewNode(json.RawMessage(text))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(node.AppendJSON(nil)); got != text {
		t.Errorf("got %s, want %s", got, text)
	}
	var values struct{ A int64 }
	if err := node.Decode(&values); err != nil || values.A != 9007199254740993 {
		t.Errorf("got %d and %v", values.A, err)
	}
}

func TestAValueThatJSONCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	if _, err := v1.NewNode(make(chan int)); err == nil {
		t.Error("a channel became a node")
	}
}

func TestAStringIsWrittenAsEncodingJSONWritesIt(t *testing.T) {
	t.Parallel()
	parts := []string{"", "a", "\n", `"`, `\`, "\t", "\x00", "\x7f", "<", "é", "\u2028", "\xff"}
	for _, first := range parts {
		for _, second := range parts {
			text := first + "b" + second + first
			want := bytes.NewBufferString("[")
			encoder := json.NewEncoder(want)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(text); err != nil {
				t.Fatal(err)
			}
			if got := v1.AppendJSONString([]byte("["), text); string(got)+"\n" != want.String() {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}
