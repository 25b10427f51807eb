package form_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/form"
)

const passwordList = `{key: v, type: string, format: password, minItems: 1, maxItems: 4}`

func TestItemsOfAPasswordListAreKept(t *testing.T) {
	t.Parallel()
	stored, _, _ := fill(t, passwordList, "v: [a, b, c]", nil)
	for values, want := range map[string]string{
		`{keep: true}`: `v=["a","b","c"] [1 2 3]`,
		`[{keep: true}, {keep: true}, {keep: true}, d]`:    `v=["a","b","c","d"] [1 2 3 4]`,
		`[{keep: true}, d, {keep: true}]`:                  `v=["a","d","c"] [1 4 3]`,
		`[{keep: true, index: 2}, {keep: true, index: 0}]`: `v=["c","a"] [3 1]`,
		`[d, {keep: true, id: 2}]`:                         `v=["d","b"] [4 2]`,
		`[{keep: true, index: 3}]`:                         `v[0]: there is no such stored password`,
		`[{keep: true, index: -1}]`:                        `v[0]: there is no such stored password`,
		`[{keep: true, id: 4}]`:                            `v[0]: there is no such stored password`,
		`[{keep: true, idx: 1}]`:                           `v[0]: write {keep: true} or`,
		`[{keep: true}, d, e, f, g]`:                       `has 5 items`,
	} {
		answers, shown, problems := fill(t, passwordList, "v: "+values, stored)
		if got := fmt.Sprint(shown, " ", answers["v"].ItemIDs(), problems); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", values, got, want)
		}
	}
}

func TestAnItemKeepsItsIDThroughEdits(t *testing.T) {
	t.Parallel()
	var answers form.Answers
	var shown string
	for _, values := range []string{"[a, b, c]", "[c, d, b]", "{keep: true}", "[{keep: true, id: 2}, {keep: true, id: 4}]"} {
		answers, shown, _ = fill(t, passwordList, "v: "+values, answers)
	}
	if want := `v=["b","d"]`; shown != want {
		t.Errorf("got %s, want %s", shown, want)
	}
}

func TestKeptItemsAreNotMadeVisible(t *testing.T) {
	t.Parallel()
	stored, _, _ := fill(t, passwordList, "v: [a]", nil)
	_, shown, problems := fill(t, `{key: v, type: string, minItems: 1, maxItems: 4}`, "v: [{keep: true}]", stored)
	if shown != "" || !problems.Failed() {
		t.Errorf("got %s, %v", shown, problems)
	}
}

func TestKeptItemsOutlastTheirCondition(t *testing.T) {
	t.Parallel()
	fields := `{key: on, type: boolean}, {key: v, type: string, format: password, minItems: 1, maxItems: 4, when: {on: true}}`
	var answers form.Answers
	var shown string
	for _, values := range []string{"on: true, v: [a]", "on: false, v: [{keep: true}]", "on: true, v: [{keep: true}, b]"} {
		answers, shown, _ = fill(t, fields, values, answers)
	}
	if want := `on=true v=["a","b"]`; shown != want {
		t.Errorf("got %s, want %s", shown, want)
	}
}
