package flux

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

var (
	production    = regexp.MustCompile(`(?i)(^|[^a-z])(prod|production|prd)($|[^a-z])`)
	notProduction = regexp.MustCompile(`(?i)(non|pre)[^a-z]prod`)
)

// SaysProduction reports whether a label's value or a folder's name, such as openshift-prod, means production.
func SaysProduction(text string) bool {
	return production.MatchString(text) && !notProduction.MatchString(text)
}

// Advise returns warnings for settings that are valid, but rarely what their author wants.
func (e *Expansion) Advise(inProduction bool) v1.Problems {
	in := e.instance
	c := checker{Instance: in}
	if inProduction && isRange(e.Pin.Range) {
		c.refuse("spec.distribution.version", "%s is a floating version on a production cluster, so a new cluster gets whichever release is newest; pin one, such as %s",
			problem.Quote(e.Pin.Range), strings.TrimPrefix(e.Pin.Version, "v"))
	}
	if !*in.Cluster.NetworkPolicy {
		c.refuse("spec.cluster.networkPolicy",
			"network policies are off, so any pod can reach Flux's controllers and read what they have fetched")
	}
	account := in.Cluster.TenantDefaultServiceAccount
	switch {
	case account != "" && !in.Cluster.Multitenant:
		c.refuse("spec.cluster.tenantDefaultServiceAccount",
			"multitenancy is off, so tenants still run as cluster-admin; set spec.cluster.multitenant to true")
	case account == kustomize || account == helm:
		c.refuse("spec.cluster.tenantDefaultServiceAccount",
			"multitenancy is weakened: in %s, %s is cluster-admin", in.namespace, account)
	}
	if !in.has(source) && (in.has(kustomize) || in.has(helm)) {
		c.refuse("spec.components", "without %s there is nothing to apply", source)
	}
	if in.Sync != nil && in.Sync.Kind == "GitRepository" && !strings.HasPrefix(in.Sync.Ref, "refs/") {
		c.refuse("spec.sync.ref",
			"Flux needs a whole Git reference, such as %s", problem.Quote("refs/heads/"+in.Sync.Ref))
	}
	for _, o := range e.Objects {
		for _, loss := range o.losses {
			c.problems = append(c.problems, in.patches[max(o.argsBy, 1)-1].problem(true, "%s", loss))
		}
	}
	for _, o := range e.deleted {
		for _, loss := range o.Losses(nil) {
			c.problems = append(c.problems, in.patches[o.patchedBy-1].problem(true, "%s", loss))
		}
	}
	for i := range c.problems {
		c.problems[i].Warning = true
	}
	return c.problems
}

// Losses describes the safeguards that patches have removed from an object. patched is the result, or nil if it was
// deleted.
func (o Object) Losses(patched *v1.Node) (losses []string) {
	// allow-egress is the policy that denies all other traffic.
	if patched == nil && o.Root.TextOf("kind") == "NetworkPolicy" && nameOf(o.Root) == "allow-egress" {
		return []string{"network policies are off, since the patch deletes allow-egress"}
	}
	if o.args == nil || manager(patched) == nil {
		return nil
	}
	const (
		leaderElection = "--enable-leader-election"
		danger         = "without leader election two of its pods would work at once"
	)
	has := flags(argsOf(patched))
	var dropped, unlocked []string
	for _, arg := range o.args {
		flag, _, _ := strings.Cut(arg, "=")
		value, kept := has[flag]
		switch {
		case value == flags([]string{arg})[flag] && kept:
		case flag == noCrossNamespaceRefs || flag == noRemoteBases || flag == defaultServiceAccount:
			unlocked = append(unlocked, arg)
		case !kept:
			dropped = append(dropped, flag)
		case flag == leaderElection:
			losses = append(losses, fmt.Sprintf("the patch turns off %s in %s, and %s", flag, nameOf(patched), danger))
		}
	}
	lost := strings.Join(dropped, ", ")
	if lost != "" {
		if slices.Contains(dropped, leaderElection) {
			lost += ", and " + danger
		}
		losses = append(losses,
			fmt.Sprintf("the patch replaces the args of %s, which loses %s; to add a flag, use a JSON patch with op: add and path: /spec/template/spec/containers/0/args/-",
				nameOf(patched), lost))
	}
	if unlocked != nil {
		losses = append(losses,
			fmt.Sprintf("multitenancy is weakened: the patch takes %s from the args of %s",
				strings.Join(unlocked, ", "), nameOf(patched)))
	}
	return losses
}

// flags parses arguments as a controller does: if a flag is repeated, the last one wins.
func flags(args []string) map[string]string {
	values := map[string]string{}
	for _, arg := range args {
		flag, value, valued := strings.Cut(arg, "=")
		on, _ := strconv.ParseBool(value)
		if on || !valued {
			value = "true"
		}
		values[flag] = value
	}
	return values
}
