package form

import (
	"slices"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// In a list of passwords, an item with keep stands for a stored item: {keep: true} for the one in the same place,
// {keep: true, index: N} for the one in place N, and {keep: true, id: N} for the one with that ID, wherever it is now.

func isKeep(written *v1.Node) bool {
	keep, _ := tree.ParseBool(written.TextOf("keep"))
	return keep
}

// keepsItems reports whether a value is a list with an item that stands for a stored one.
func keepsItems(written *v1.Node) bool {
	return written.Is(v1.ListNode) && slices.ContainsFunc(written.Items, isKeep)
}

// standsFor reports whether a value asks for a stored password, as the mask that was shown for it does.
func standsFor(written *v1.Node, stored Answer) bool {
	references := VaultReferences(written)
	sameReferences := references != nil && slices.Equal(references, VaultReferences(stored.Value))
	return written.Get("keep") != nil || keepsItems(written) || sameReferences
}

// ItemIDs returns a number for each stored item of a list of passwords. An item keeps its number when
// the list is edited, so that a form can refer to it. The number says nothing about the password.
func (a Answer) ItemIDs() []int {
	if a.IDs != nil {
		return a.IDs
	}
	return countTo(len(itemsOf(a.Value)))
}

func countTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

// numberItems returns the IDs for a new list of passwords, or nil if they are simply 1, 2, 3 and so on.
func numberItems(list *v1.Node, prior Answer) []int {
	priorIDs := prior.ItemIDs()
	unused, last := map[string][]int{}, 0
	for i, text := range prior.Texts() {
		unused[text] = append(unused[text], priorIDs[i])
		last = max(last, priorIDs[i])
	}
	var ids []int
	for _, item := range itemsOf(list) {
		same := unused[itemText(item)]
		if len(same) > 0 {
			ids, unused[itemText(item)] = append(ids, same[0]), same[1:]
			continue
		}
		last++
		ids = append(ids, last)
	}
	if slices.Equal(ids, countTo(len(ids))) {
		return nil
	}
	return ids
}

// KeepItems returns a list with the stored item in place of each item with keep. Any other value comes back as it is.
// The placeholder, if there is one, stands in for an item that is not stored.
func KeepItems(written *v1.Node, stored Answer, placeholder func(key string) string) (*v1.Node, v1.Problems) {
	if !keepsItems(written) {
		return written, nil
	}
	var problems v1.Problems
	items := itemsOf(stored.Value)
	ids := stored.ItemIDs()
	list := *written
	list.Items = slices.Clone(written.Items)
	for i, item := range written.Items {
		if !isKeep(item) {
			continue
		}
		place := placeOf(item, i, ids)
		switch {
		case len(item.Without("keep", "index", "id", "fromEnv", "fromFile").Items) > 0:
			problems.Add(item.At, written.Key, "%s[%d]: write {keep: true} or {keep: true, index: N}", written.Key, i)
		case place >= 0 && place < len(items):
			kept := *items[place]
			kept.At = item.At
			list.Items[i] = &kept
		case placeholder != nil:
			list.Items[i] = tree.Text(placeholder(written.Key + "-" + strconv.Itoa(i)))
		default:
			problems.Add(item.At, written.Key, "%s[%d]: there is no such stored password to keep; the stored list has %s, and index counts from 0",
				written.Key, i, problem.Count(len(items), "item"))
		}
	}
	return &list, problems
}

// placeOf returns the place in the stored list that an item with keep refers to, or -1.
func placeOf(item *v1.Node, own int, ids []int) int {
	if item.Get("id") != nil {
		return slices.IndexFunc(ids, func(id int) bool { return strconv.Itoa(id) == item.TextOf("id") })
	}
	if item.Get("index") == nil {
		return own
	}
	index, err := strconv.Atoi(item.TextOf("index"))
	if err != nil {
		return -1
	}
	return index
}

// keeps reports whether a value stands for the field's stored password, or for items of its stored list.
func (p *Param) keeps(written *v1.Node) bool {
	return p.IsSecret() && !NamesVault(written) && (isKeep(written) || p.IsList() && keepsItems(written))
}

// fillKept reads a value for which keeps holds.
func (p *Param) fillKept(written *v1.Node, in Input) (Answer, v1.Problems) {
	prior, filled := in.Prior[p.Key]
	switch {
	case isKeep(written) && filled:
		return p.reread(prior.Value, v1.OriginUser, in)
	case isKeep(written):
		return p.keepNothing(in)
	}
	list, problems := KeepItems(written, prior, in.Placeholder)
	if problems != nil {
		return Answer{}, problems
	}
	if !filled {
		return p.Answer(list, v1.OriginPlaceholder), nil
	}
	value, problems := p.read(list)
	return p.Answer(value, v1.OriginUser), problems
}
