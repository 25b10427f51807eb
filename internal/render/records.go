package render

import (
	"cmp"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// claimer claims records and unique values for one cluster, in a ledger that all clusters of a fleet share.
type claimer struct {
	*Cluster
	ledger *inventory.Ledger
}

// claimNamed claims the cluster's unique values and the records that it names.
func (c claimer) claimNamed() {
	if c.Version == nil {
		return
	}
	for p, text := range inventory.UniqueValues(c.Version.Schema, c.Spec.Answers) {
		keys := append(form.FormerKeys(p.Key, c.fleet.index.migrations(c.Spec.Template)), p.Key)
		for _, claim := range inventory.ClaimValue(p, keys, text, c.fleet.env.Key) {
			holder, ok := c.claim(claim)
			if !ok {
				c.refuse(p, "%s must be unique, but %s has %s too", p.Key, holder, c.Spec.Answers[p.Key].Show(text))
				break
			}
		}
	}
	c.claimShared()
	for _, p := range c.Version.Schema.Params {
		catalog := c.fleet.Catalogs[p.Catalog]
		if catalog != nil {
			for _, name := range c.Spec.Answers[p.Key].Texts() {
				c.claimRecord(p, catalog, name)
			}
		}
	}
}

func (c claimer) refuse(p *form.Param, format string, args ...any) {
	c.problems.Add(c.input.Where(p.Key), p.Key, format, args...)
}

func (c claimer) claim(claim inventory.Claim) (holder inventory.Holder, ok bool) {
	holder, ok = c.ledger.Take(claim, c.Spec.Name)
	if ok && !slices.Contains(c.Claims, claim) {
		c.Claims = append(c.Claims, claim)
	}
	return holder, ok
}

func (c claimer) claimRecord(p *form.Param, catalog *inventory.Catalog, name string) {
	_, exists := catalog.Record(name)
	prior := c.input.Prior[p.Key]
	switch {
	case !exists && prior.Catalog == p.Catalog && slices.Contains(prior.Texts(), name):
		c.refuse(p, "%s: record %s is in use here, but is gone from catalog %s; put it back, or name another", p.Key, name, p.Catalog)
	case !exists:
		c.refuse(p, "%s: no record %s in catalog %s%s", p.Key, problem.Quote(name), p.Catalog, problem.Suggest(name, catalog.Names()))
	default:
		holder, ok := c.claim(catalog.Claim(name))
		if !ok && holder.Forgotten {
			c.refuse(p, "%s: record %s is held by %s; free it with: slipway catalog release %s %s", p.Key, name, holder, p.Catalog, name)
		} else if !ok {
			c.refuse(p, "%s: record %s of catalog %s serves %s already; choose another", p.Key, name, p.Catalog, holder)
		}
	}
}

// chooseRecords holds named records against their where, and lets autoselect choose the rest.
func (c claimer) chooseRecords() {
	for _, p := range c.Version.Schema.Params {
		catalog := c.fleet.Catalogs[p.Catalog]
		if catalog == nil || p.Broken || !p.Applies(c.Spec.Answers) || c.hasProblem(append(p.DependsOn(), p.Key)) {
			continue
		}
		named := c.Spec.Answers[p.Key].Texts()
		if len(named) == 0 && !p.Autoselect {
			continue
		}
		filter, unset := c.filter(p)
		if unset != "" && p.Filter[unset].ReadsSecret(c.formData()) {
			c.refuse(p, "%s chooses among the records whose %s is %s, which is secret; leave that value unencrypted", p.Key, unset, p.Filter[unset])
			continue
		}
		if unset != "" {
			c.refuse(p, "%s chooses among the records whose %s is %s, but that is not set to a single value", p.Key, unset, p.Filter[unset])
			continue
		}
		if p.Autoselect {
			c.autoselect(p, catalog, filter)
		}
		for _, name := range c.Spec.Answers[p.Key].Texts() {
			record, exists := catalog.Record(name)
			if exists && !filter.Matches(record) {
				c.refuse(p, "%s: record %s is not among the records of catalog %s%s", p.Key, name, p.Catalog, filter)
			}
			for _, field := range slices.Sorted(maps.Keys(filter)) {
				if record.Answers[field].Marked {
					c.problems.Warn(c.input.Where(p.Key), p.Key, "%s: choosing record %s by its %s gives that secret value away", p.Key, name, field)
				}
			}
		}
	}
}

func (c claimer) hasProblem(keys []string) bool {
	return slices.ContainsFunc(c.problems, func(p v1.Problem) bool { return !p.Warning && slices.Contains(keys, p.Field) })
}

// filter expands a field's where, or names the first part of it that refers to something unset.
func (c *Cluster) filter(p *form.Param) (filter inventory.Filter, unset string) {
	if len(p.Filter) == 0 {
		return nil, ""
	}
	filter, data := inventory.Filter{}, c.formData()
	for _, field := range slices.Sorted(maps.Keys(p.Filter)) {
		wanted, set := p.Filter[field].Expand(data)
		filter[field] = wanted
		if !set {
			return nil, field
		}
	}
	return filter, ""
}

// keeps reports whether a record that autoselect chose stays chosen. Only a
// change to the cluster's own values lets it go. An edit to the catalog blocks
// the cluster instead, rather than move it to another machine unasked.
func (c claimer) keeps(catalog *inventory.Catalog, name string, filter inventory.Filter) bool {
	now, exists := catalog.Record(name)
	before, _ := cmp.Or(c.fleet.Stored.Catalogs[catalog.Name], catalog).Record(name)
	return !exists || filter.Matches(now) || filter.Matches(before)
}

// autoselect brings a field up to its fewest records: first with those that it
// had, then with free ones. It takes either enough or none.
func (c claimer) autoselect(p *form.Param, catalog *inventory.Catalog, filter inventory.Filter) {
	named := c.Spec.Answers[p.Key].Texts()
	chosen := slices.Clone(named)
	wanted := p.MinValues()
	prior := c.input.Prior[p.Key]
	had := prior.Texts()
	if prior.Origin == v1.OriginAutoselect && p.IsList() {
		switch {
		case slices.Equal(named, had[:prior.Named]): // A lower minItems takes no machine away.
			wanted = max(wanted, min(len(had), *p.MaxItems))
		case len(named) > 0 && len(named) < p.MinValues(): // Nor does naming one more. Only a complete list replaces what was chosen.
			unnamed := slices.DeleteFunc(slices.Clone(had[prior.Named:]), func(name string) bool { return slices.Contains(named, name) })
			wanted = max(wanted, min(len(named)+len(unnamed), *p.MaxItems))
			had = slices.Concat(unnamed, had[:prior.Named])
		}
	}
	for _, name := range had {
		if len(chosen) < wanted && prior.Catalog == p.Catalog && !slices.Contains(chosen, name) && c.keeps(catalog, name, filter) {
			chosen = append(chosen, name)
		}
	}
	if len(chosen) < p.MinValues() {
		chosen = c.addFree(chosen, p.MinValues(), catalog, filter)
	}
	switch {
	case len(chosen) < p.MinValues():
		c.refuse(p, "%s needs %s, but catalog %s has only %d free%s; add records, or free some",
			p.Key, problem.Count(p.MinValues(), "record"), p.Catalog, len(chosen), filter)
	case len(chosen) > len(named):
		for _, name := range chosen[len(named):] {
			c.claimRecord(p, catalog, name)
		}
		answer := p.Records(chosen, v1.OriginAutoselect)
		answer.Named = len(named)
		c.Spec.Answers[p.Key] = answer
	}
}

// addFree adds free records to the chosen ones, until there are as many as wanted.
func (c claimer) addFree(chosen []string, wanted int, catalog *inventory.Catalog, filter inventory.Filter) []string {
	add := func(record inventory.Record) (enough bool) {
		inOtherField := catalog.Exclusive() && slices.Contains(c.Claims, catalog.Claim(record.Name))
		if filter.Matches(record) && !inOtherField && !slices.Contains(chosen, record.Name) {
			chosen = append(chosen, record.Name)
		}
		return len(chosen) == wanted
	}
	for _, name := range c.offeredRecords(catalog.Name) {
		record, exists := catalog.Record(name)
		if exists && !c.ledger.TakenByOther(catalog.Claim(name), c.Spec.Name) && add(record) {
			return chosen
		}
	}
	for record := range c.ledger.Free(catalog, c.Spec.Name) {
		if add(record) {
			break
		}
	}
	return chosen
}
