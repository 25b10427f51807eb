package render

import (
	"maps"
	"slices"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// A unit keeps the value that it has for a reference to Vault, as it keeps a generated one. Only the plan that
// the server raises for a changed value gives it another. So no other change carries that value, or takes it back.

// Vault is where the values of {fromVault: …} come from.
type Vault struct {
	// Read returns the value for a unit that has none yet. The unit is "" if a document is only checked. It is called
	// from many goroutines, and gives the same answer each time. If it is nil, placeholders stand in.
	Read func(unit, reference string) (string, error)
	// Changed holds the values that replace those which the units have.
	Changed form.VaultValues
}

// vaultUse is one place at which a unit has a reference.
type vaultUse struct {
	reference string
	// key is the field of the unit's form, label names the place in messages, and placeholder is its name for --set.
	key, label, placeholder string
	// param is nil for the license, and for a field that does not apply just now.
	param     *form.Param
	immutable bool
}

// takeVault gives the spec a value for each reference in its answers, its records and its profile's license.
func (c *Cluster) takeVault() {
	for _, use := range c.vaultUses() {
		value, complaint := c.vaultValue(use)
		if complaint != "" {
			c.problems.Add(c.input.Where(use.key), use.key, "%s: fromVault: %s", use.label, complaint)
			continue
		}
		if c.Spec.Vault == nil {
			c.Spec.Vault = form.VaultValues{}
		}
		c.Spec.Vault[use.reference] = value
	}
}

func (c *Cluster) vaultUses() []vaultUse {
	uses := vaultUsesIn(c.Version.Schema, c.Spec.Answers)
	for _, p := range c.Version.Schema.Params {
		catalog, chosen := c.fleet.Catalogs[p.Catalog], c.Spec.Answers[p.Key]
		if catalog == nil {
			continue
		}
		for _, name := range chosen.Texts() {
			for _, use := range vaultUsesIn(catalog.Schema, c.Spec.Pins[p.Catalog][name]) {
				use.key, use.label = p.Key, "record "+name+": "+use.label
				uses = append(uses, use)
			}
		}
	}
	if license := form.VaultReference(c.snapshot.Settings.Get("license")); license != "" && c.readsProfile() {
		uses = append(uses, vaultUse{reference: license, key: "spec.profile", label: "its profile's license", placeholder: "license"})
	}
	return uses
}

func vaultUsesIn(schema *form.Schema, answers form.Answers) (uses []vaultUse) {
	for _, p := range schema.Params {
		answer := answers[p.Key]
		if !answer.Secret {
			continue
		}
		use := vaultUse{reference: form.VaultReference(answer.Value), key: p.Key, label: p.Key, placeholder: p.Key, immutable: answer.Immutable}
		if !answer.Idle {
			use.param = p
		}
		if use.reference != "" {
			uses = append(uses, use)
		}
		for i, item := range answer.Value.Children() {
			use.reference, use.placeholder = form.VaultReference(item), p.Key+"-"+strconv.Itoa(i)
			use.label = p.Key + "[" + strconv.Itoa(i) + "]"
			if use.reference != "" {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

// vaultValue returns the value that the unit is to have, or says why it has none.
func (c *Cluster) vaultValue(use vaultUse) (value, complaint string) {
	value, had := c.Prior.vault()[use.reference]
	had = had && (c.Prior.Installed() || use.immutable) // What an add-on kept while it was off may have been revoked since.
	changed, changes := c.fleet.env.Vault.Changed[use.reference]
	switch {
	case had && changes && changed != value && use.immutable:
		return "", "the value of " + use.reference + " has changed, but the field is immutable; put the earlier value back in Vault"
	case changes:
		value = changed
	case !c.fleet.readsVault():
		return c.vaultPlaceholder(use), ""
	case !had:
		var err error
		if value, err = c.fleet.env.Vault.Read(c.Spec.Name, use.reference); err != nil {
			return "", err.Error()
		}
	}
	if use.param != nil {
		complaint = use.param.CheckPassword(value)
	}
	if complaint != "" {
		return "", use.reference + ": " + complaint
	}
	return value, ""
}

func (f *Fleet) readsVault() bool { return f.env.Generate != nil && f.env.Vault.Read != nil }

// vaultPlaceholder returns what stands in where Vault is not read. A stored value stays, so that it shows as no change.
func (c *Cluster) vaultPlaceholder(use vaultUse) string {
	value, had := c.Prior.vault()[use.reference]
	if !had {
		value, had = c.Spec.Vault[use.reference]
	}
	c.fleet.placeholders[use.placeholder] = true
	if given, isSet := c.fleet.env.Set[use.placeholder]; isSet {
		return given
	}
	if had {
		return value
	}
	return placeholder(use.placeholder)
}

// checkImmutable compares passwords by their values, so one may move into Vault, out of it, or to another path.
func (c *Cluster) checkImmutable() v1.Problems {
	in, answers := c.input, c.Spec.Vault.ResolveAll(c.Spec.Answers)
	in.Prior = c.Prior.vault().ResolveAll(in.Prior)
	for key, answer := range c.Spec.Answers {
		if !c.fleet.readsVault() && form.VaultReferences(answer.Value) != nil && c.Spec.Vault != nil { // Its value is not known.
			answer.Origin = v1.OriginPlaceholder
			answers[key] = answer
		}
	}
	return c.Version.Schema.CheckImmutable(in, answers, c.problems)
}

func (s *Spec) vault() form.VaultValues {
	if s == nil {
		return nil
	}
	return s.Vault
}

// TakeVault gives the spec the values from Vault that have changed between two others, for the references that it has.
func (s *Spec) TakeVault(before, after *Spec) {
	s.Vault = maps.Clone(s.Vault)
	for _, reference := range changedInVault(before, after) {
		if _, uses := s.Vault[reference]; uses {
			s.Vault[reference] = after.Vault[reference]
		}
	}
}

// changedInVault returns, in order, the references that two specs have with different values.
func changedInVault(before, after *Spec) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(after.Vault)), func(reference string) bool {
		value, had := before.Vault[reference]
		return !had || value == after.Vault[reference]
	})
}

func declareVault(prior, next *Spec) (declared []v1.Declaration) {
	for _, reference := range changedInVault(prior, next) {
		declared = append(declared, v1.Declaration{Kind: v1.DeclaredValue, Name: reference, Hidden: true, Note: "from Vault"})
	}
	return declared
}
