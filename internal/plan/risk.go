package plan

import (
	"slices"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// setStates notes the two states of an object, as far as the agent enforces them. The old one has no JSON if the object is new.
func (c *objectDiff) setStates(old, object placedObject) {
	wasInForce := old.JSON != nil && old.mode != v1.ModeReport
	if object.mode == v1.ModeReport || object.mode == v1.ModeOnce && wasInForce {
		return
	}
	c.after = &object
	if wasInForce {
		c.before = &old
	}
}

// findRisks looks at each change of one cluster.
func findRisks(changes []objectDiff, current, next *revision.Revision) {
	roles := roleIndex{current: current, next: next}
	for i := range changes {
		c := &changes[i]
		if c.after != nil {
			c.Risks = c.cachedRisks(&roles)
		} else if c.before != nil {
			c.Risks = c.deletionRisks()
		}
		c.before, c.after, c.cached = nil, nil, nil
	}
}

func (c *objectDiff) risks(roles *roleIndex) []v1.Risk {
	switch {
	case c.after.mode == "": // A driver's document describes no pods.
		return c.secretRisks()
	case c.APIGroup == rbacGroup:
		return c.rbacRisks(roles)
	case c.APIGroup == admissionGroup || c.IsCRD() || c.Is("apiregistration.k8s.io", "APIService"):
		return c.admissionRisks()
	case isNetworkPolicy(&c.ObjectChange):
		return c.networkRisks()
	case c.Is("", "Secret") || c.Is("", "ConfigMap"):
		return c.secretRisks()
	case c.IsNamespace():
		return c.podSecurityRisks()
	}
	risks := slices.Concat(c.secretRisks(), c.workloadRisks())
	return append(risks, c.restartRisks(risks)...)
}

// touches reports whether a field at, in or around some place changes. All of a new object does.
func (c *objectDiff) touches(pointers ...string) bool {
	return c.before == nil || slices.ContainsFunc(c.Fields, func(f v1.FieldChange) bool {
		return slices.ContainsFunc(pointers, func(pointer string) bool { return tree.Within(f.Path, pointer) || tree.Within(pointer, f.Path) })
	})
}

// visible returns an object without its secrets, so that no risk can quote one. It may be nil.
func (p *placedObject) visible() gjson.Result {
	switch {
	case p == nil:
		return gjson.Result{}
	case len(p.Hidden()) > 0:
		return gjson.ParseBytes(v1.RedactJSON(revision.Masked(p.Object).AppendJSON(nil)))
	}
	return gjson.ParseBytes(v1.RedactJSON(p.JSON))
}

// hasSecretAt reports whether all of a value is hidden, as in the manifests that a profile takes from a Secret.
func (p *placedObject) hasSecretAt(pointer string) bool {
	return slices.ContainsFunc(p.Secrets, func(secret string) bool { return tree.Within(pointer, secret) })
}

func isMetadata(f v1.FieldChange) bool {
	return tree.Within(f.Path, "/metadata") || tree.Within(f.Path, "/spec/template/metadata") || f.Path == "/apiVersion"
}

// secretRisks names the secret values that change in an object that exists. A checksum in an annotation is none.
func (c *objectDiff) secretRisks() (risks []v1.Risk) {
	for _, field := range c.fieldDiffs {
		if field.Hidden && (c.Is("", "Secret") || !isMetadata(field.FieldChange)) {
			risks = append(risks, v1.Risk{Kind: v1.SectionSecrets, Text: field.describeHidden()})
		}
	}
	return risks
}

// describeHidden tells a secret that comes or goes from one that changes.
func (f fieldDiff) describeHidden() string {
	switch {
	case f.existed == f.exists:
		return describeField(f.FieldChange)
	case f.exists:
		return f.Label + hiddenPrefix + "added"
	}
	return f.Label + hiddenPrefix + "removed"
}

const hiddenPrefix = ": hidden, "

// describeField says all of a field's change in one line.
func describeField(f v1.FieldChange) string {
	label := f.Label
	if label == "" {
		label = "all of it"
	}
	switch {
	case f.Hidden:
		return label + hiddenPrefix + "changed"
	case f.Adds():
		return label + ": add " + string(f.After)
	case f.Removes():
		return label + ": remove " + string(f.Before)
	}
	return label + ": " + string(f.Before) + " → " + string(f.After)
}

// riskIndex finds a change's risk by its kind and text. It is nil while all clusters of the group have the same risks.
type riskIndex map[[2]string]int

// merge adds another cluster's risks to those of the clusters that are in the group already.
func (index *riskIndex) merge(c *v1.ObjectChange, earlier []string, cluster string, risks []v1.Risk) {
	key := func(r v1.Risk) [2]string { return [2]string{string(r.Kind), r.Text} }
	if *index == nil {
		if slices.EqualFunc(c.Risks, risks, func(a, b v1.Risk) bool { return key(a) == key(b) }) {
			return
		}
		*index = riskIndex{}
		for i, risk := range c.Risks {
			(*index)[key(risk)] = i
			c.Risks[i].Clusters = slices.Clone(earlier)
		}
	}
	for _, risk := range risks {
		i, known := (*index)[key(risk)]
		if !known {
			i = len(c.Risks)
			(*index)[key(risk)] = i
			c.Risks = append(c.Risks, risk)
		}
		others := c.Risks[i].Clusters
		if len(others) == 0 || others[len(others)-1] != cluster {
			c.Risks[i].Clusters = append(c.Risks[i].Clusters, cluster)
		}
	}
}

// texts returns the strings of a list.
func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}
