package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// checkHosts looks at every host before any is changed, and reports all that is wrong.
func (r *run) checkHosts(ctx context.Context) error {
	return r.Step("check the hosts", func() error {
		errs := []error{r.survey(ctx)}
		var fit []*host
		for _, h := range r.pick(staying) {
			complaints := r.complaints(h)
			for _, complaint := range complaints {
				errs = append(errs, fmt.Errorf("host %s: %s", h, complaint))
			}
			if len(complaints) == 0 {
				fit = append(fit, h)
			}
		}
		errs = append(errs, r.checkPorts(ctx, slices.Concat(fit, r.pick(not(staying), member, controlPlane))))
		if r.built == nil && len(r.pick(member, controlPlane)) > 0 { // The task ended between starting it and saying so.
			r.built = cmp.Or(r.state.Founding, r.want)
		}
		for _, refusal := range blueprint.Refusals(r.built, r.want) {
			errs = append(errs, errors.New(refusal))
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return r.checkControlPlanes()
	})
}

func (r *run) checkControlPlanes() error {
	skipped := slices.IndexFunc(r.hosts, func(h *host) bool { return controlPlane(h) && staying(h) && h.remote == nil })
	switch {
	case r.built != nil && len(r.pick(member, controlPlane)) == 0:
		return errors.New("no host that can be reached is a control plane of the cluster; bring one back, or delete the cluster")
	case len(r.pick(staying, controlPlane)) == 0:
		return errors.New("every control plane that is to stay is skipped")
	case skipped >= 0 && len(r.pick(staying, member, r.outdated)) > 0:
		return fmt.Errorf("control plane %s cannot be left out of an upgrade; bring it back, or take it out of the cluster", r.hosts[skipped])
	}
	return nil
}

// canSpare refuses to disturb a control plane while etcd's majority depends on it because another is down.
func (r *run) canSpare(ctx context.Context, h *host) error {
	if !controlPlane(h) {
		return nil
	}
	err := together(r.pick(member, controlPlane, func(other *host) bool { return other != h }), func(other *host) error {
		return cmp.Or(r.do(ctx, other, "settle", nil), r.probe(ctx, other))
	})
	if err != nil {
		return err
	}
	var members, up int
	var down *host
	for _, other := range r.hosts {
		if !controlPlane(other) || !r.state.Nodes[other.Host.Host].Known {
			continue
		}
		if members++; !other.facts.has("etcd") {
			down = other
		} else if other != h {
			up++
		}
	}
	if h.facts.has("etcd") && down != nil && up <= members/2 {
		return fmt.Errorf("etcd would lose its majority, as it does not run on %s; bring that back, or take it out of the cluster", down)
	}
	return nil
}

// disturbing is inTurn for work that stops a host's etcd, if it has one.
func (r *run) disturbing(ctx context.Context, action string, hosts []*host, work func(*host) error) error {
	return r.inTurn(action, hosts, func(h *host) error {
		if err := r.canSpare(ctx, h); err != nil {
			return err
		}
		return work(h)
	})
}

// complaints returns why a host cannot be made what it should be.
func (r *run) complaints(h *host) (complaints []string) {
	f := h.facts
	add := func(applies bool, format string, args ...any) {
		if applies {
			complaints = append(complaints, fmt.Sprintf(format, args...))
		}
	}
	const cleanUp = "if that is gone, run kubeadm reset on the host and delete /var/lib/slipway/owner"
	if _, name, _ := strings.Cut(f["owner"], " "); f.has("owner") && !r.owns(h) {
		return []string{fmt.Sprintf("it belongs to another cluster, %s; %s", name, cleanUp)}
	} else if f.has("node") && !r.owns(h) {
		return []string{"it is a node of another cluster; " + cleanUp}
	}
	add(f.has("missing"), "it lacks the programs %s", strings.Join(strings.Fields(f["missing"]), ", "))
	add(!f.has("systemd"), "it does not run systemd")
	add(r.want.TimeZone != "" && !f.has("zone-known"), "it has no time zone %s; install tzdata", r.want.TimeZone)
	add(len(r.want.NTP) > 0 && !f.has("chrony") && !f.has("timesyncd"), "ntpServers need chrony or systemd-timesyncd, and it has neither")
	add(blueprint.Newer(f["apiserver"], r.want.Version) && h.member, "it runs Kubernetes %s already, which cannot go down to %s", f["apiserver"], r.want.Version)
	add(h.member && f.has("mark.version") && blueprint.Minor(f["mark.version"])+1 < blueprint.Minor(r.want.Version),
		"it still runs Kubernetes %s, and cannot skip a minor version; finish the upgrade before this one first", f["mark.version"])
	for _, err := range []error{r.identify(h), r.checkSupplies(h)} {
		add(err != nil, "%v", err)
	}
	was := r.state.Nodes[h.Host.Host]
	add(r.built != nil && was.Known && (was.Role != h.Role || was.Name != h.Name || was.Address != h.Address),
		"the cluster may know it as the %s %s at %s, which cannot change; remove it in one change, and add it in the next", was.Role, was.Name, was.Address)
	if !h.member {
		complaints = append(complaints, r.unfit(h)...)
	}
	return complaints
}

// unfit returns why a host that is not a node yet cannot become one.
func (r *run) unfit(h *host) (complaints []string) {
	f := h.facts
	add := func(applies bool, format string, args ...any) {
		if applies {
			complaints = append(complaints, fmt.Sprintf(format, args...))
		}
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(f[name], 10, 64) // What is no number is too little.
		return n
	}
	ignored := slices.Concat(r.want.Init.NodeRegistration.IgnorePreflightErrors, r.want.Join.NodeRegistration.IgnorePreflightErrors)
	heeded := func(check string) bool {
		return !slices.ContainsFunc(ignored, func(name string) bool { return strings.EqualFold(name, check) || name == "all" })
	}
	ports := []string{"10250"}
	if controlPlane(h) { // The least are kubeadm's.
		ports = append(ports, "6443", "2379", "2380", "10257", "10259")
		add(number("cpus") < 2 && heeded("NumCPU"), "a control plane needs 2 CPUs, and it has %d", number("cpus"))
		add(number("memory") < 1700<<10 && heeded("Mem"), "a control plane needs 1,700 MiB of memory, and it has %d", number("memory")>>10)
	}
	if r.want.Relayed() {
		ports = append(ports, strings.Split(blueprint.RelayAddress, ":")[1])
	}
	for _, port := range ports {
		add(f.lists("ports", port) && !r.owns(h), "something listens on port %s", port)
	}
	add(f.has("leftovers") && !r.owns(h), "it has %s, which joining would delete; move that away first", strings.Join(strings.Fields(f["leftovers"]), " and "))
	add(h.skew > 3*time.Minute && len(r.want.NTP) == 0, "its clock is %s off the server's, so it would refuse new certificates", h.skew.Round(time.Minute))
	add(len(validation.IsDNS1123Subdomain(h.Name)) > 0, "its host name %q cannot be a node's; give nodeName", h.Name)
	address, _ := netip.ParseAddr(h.Address) // identify has complained if there is none.
	for _, subnet := range r.want.Subnets() {
		add(subnet.Contains(address), "its address %s is within the cluster's subnet %s", address, subnet)
	}
	for _, other := range r.hosts {
		counts := other != h && (other.member || staying(other) && other.Name != "")
		add(counts && other.Name == h.Name, "its node would be named %s, as is that of host %s; give nodeName", h.Name, other)
		add(counts && other.Address == h.Address && h.Address != "", "it has the address %s, as has host %s", h.Address, other)
	}
	return complaints
}

// claimHosts marks the hosts as this cluster's, after noting that it may have.
func (r *run) claimHosts(ctx context.Context) error {
	err := r.save(ctx, func() {
		r.state.StandardCNI = r.needsStandardCNI()
		for _, h := range r.pick(staying) {
			// One that comes back, after it was removed while it was dead, is reset like one whose join has failed.
			if h.Known = h.Known || r.owns(h) && h.facts.has("node"); !h.member || r.state.Nodes[h.Host.Host].Name == "" {
				r.state.Nodes[h.Host.Host] = h.node
			}
		}
	})
	if err != nil {
		return err
	}
	return together(r.pick(staying, not(r.owns)), func(h *host) error {
		if err := r.do(ctx, h, "claim", remote.Values{"owner": r.owner()}); err != nil {
			return fmt.Errorf("claim host %s: %w", h, err)
		}
		h.facts["owner"] = r.owner()
		return nil
	})
}
