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

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// preflight checks the hosts before any of them is changed.
type preflight struct {
	*run
	installer installer
}

// checkHosts inspects every host before any is changed, and reports all problems at once.
func (p preflight) checkHosts(ctx context.Context) error {
	return p.Step("check the hosts", func() error {
		errs := []error{p.connectHosts(ctx)}
		var fit []*host
		for _, h := range p.pick(staying) {
			problems := p.problems(h)
			for _, message := range problems {
				errs = append(errs, fmt.Errorf("host %s: %s", h, message))
			}
			if len(problems) == 0 {
				fit = append(fit, h)
			}
		}
		errs = append(errs, p.checkPorts(ctx, slices.Concat(fit, p.pick(not(staying), member, controlPlane))))
		if p.built == nil && len(p.pick(member, controlPlane)) > 0 {
			// An earlier task started the first control plane, and ended before it could save that.
			p.built = cmp.Or(p.state.Founding, p.want.Blueprint)
		}
		for _, refusal := range blueprint.Refusals(p.built, p.want.Blueprint) {
			errs = append(errs, errors.New(refusal))
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return p.checkControlPlanes()
	})
}

// checkControlPlanes fails if the control planes that the task needs are unreachable or skipped.
func (p preflight) checkControlPlanes() error {
	skipped := slices.IndexFunc(p.hosts, func(h *host) bool { return controlPlane(h) && staying(h) && h.remote == nil })
	switch {
	case p.built != nil && len(p.pick(member, controlPlane)) == 0:
		return errors.New("no host that can be reached is a control plane of the cluster; bring one back, or delete the cluster")
	case len(p.pick(staying, controlPlane)) == 0:
		return errors.New("every control plane that is to stay is skipped")
	case skipped >= 0 && len(p.pick(staying, member, p.want.outdated)) > 0:
		return fmt.Errorf("control plane %s cannot be left out of an upgrade; bring it back, or take it out of the cluster",
			p.hosts[skipped])
	}
	return nil
}

// problems returns why a host cannot be brought to its desired state. It also sets the name and address of its node.
func (p preflight) problems(h *host) (problems []string) {
	f := h.facts
	add := func(applies bool, format string, args ...any) {
		if applies {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	const cleanUp = "if that is gone, run kubeadm reset on the host and delete /var/lib/slipway/owner"
	if f.has("owner") && !p.owns(h) {
		_, name, _ := strings.Cut(f["owner"], " ")
		return []string{fmt.Sprintf("it belongs to another cluster, %s; %s", name, cleanUp)}
	}
	if f.has("node") && !p.owns(h) {
		return []string{"it is a node of another cluster; " + cleanUp}
	}
	add(f.has("missing"), "it lacks the programs %s", strings.Join(strings.Fields(f["missing"]), ", "))
	add(!f.has("systemd"), "it does not run systemd")
	add(p.want.TimeZone != "" && !f.has("zone-known"), "it has no time zone %s; install tzdata", p.want.TimeZone)
	add(len(p.want.NTP) > 0 && !f.has("chrony") && !f.has("timesyncd"),
		"ntpServers need chrony or systemd-timesyncd, and it has neither")
	add(blueprint.Newer(f["apiserver"], p.want.Version) && h.member,
		"it runs Kubernetes %s already, which cannot go down to %s", f["apiserver"], p.want.Version)
	add(h.member && f.has("mark.version") && blueprint.Minor(f["mark.version"])+1 < blueprint.Minor(p.want.Version),
		"it still runs Kubernetes %s, and cannot skip a minor version; finish the upgrade before this one first", f["mark.version"])
	if err := p.identify(h); err != nil {
		problems = append(problems, err.Error())
	}
	if err := p.installer.checkArtifacts(h); err != nil {
		problems = append(problems, err.Error())
	}
	was := p.state.Nodes[h.Host.Host]
	add(p.built != nil && was.Known && (was.Role != h.Role || was.Name != h.Name || was.Address != h.Address),
		"the cluster may know it as the %s %s at %s, which cannot change; remove it in one change, and add it in the next",
		was.Role, was.Name, was.Address)
	if !h.member {
		problems = append(problems, p.joinProblems(h)...)
	}
	return problems
}

// joinProblems returns why a host that is not a node yet cannot become one.
func (p preflight) joinProblems(h *host) (problems []string) {
	f := h.facts
	add := func(applies bool, format string, args ...any) {
		if applies {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(f[name], 10, 64) // An invalid number counts as zero, which fails the check.
		return n
	}
	ignored := slices.Concat(
		p.want.Init.NodeRegistration.IgnorePreflightErrors, p.want.Join.NodeRegistration.IgnorePreflightErrors)
	enforced := func(check string) bool {
		return !slices.ContainsFunc(ignored, func(name string) bool {
			return strings.EqualFold(name, check) || name == "all"
		})
	}
	ports := []string{"10250"}
	if controlPlane(h) { // The minimums are kubeadm's.
		ports = append(ports, "6443", "2379", "2380", "10257", "10259")
		add(number("cpus") < 2 && enforced("NumCPU"), "a control plane needs 2 CPUs, and it has %d", number("cpus"))
		add(number("memory") < 1700<<10 && enforced("Mem"),
			"a control plane needs 1,700 MiB of memory, and it has %d", number("memory")>>10)
	}
	if p.want.Relayed() {
		ports = append(ports, strings.Split(blueprint.RelayAddress, ":")[1])
	}
	for _, port := range ports {
		add(f.lists("ports", port) && !p.owns(h), "something listens on port %s", port)
	}
	add(f.has("leftovers") && !p.owns(h),
		"it has %s, which joining would delete; move that away first", strings.Join(strings.Fields(f["leftovers"]), " and "))
	add(h.skew > 3*time.Minute && len(p.want.NTP) == 0,
		"its clock is %s off the server's, so it would refuse new certificates", h.skew.Round(time.Minute))
	add(len(validation.IsDNS1123Subdomain(h.Name)) > 0, "its host name %q cannot be a node's; give nodeName", h.Name)
	address, _ := netip.ParseAddr(h.Address) // identify has reported a missing address.
	for _, subnet := range p.want.Subnets() {
		add(subnet.Contains(address), "its address %s is within the cluster's subnet %s", address, subnet)
	}
	for _, other := range p.hosts {
		counts := other != h && (other.member || staying(other) && other.Name != "")
		add(counts && other.Name == h.Name,
			"its node would be named %s, as is that of host %s; give nodeName", h.Name, other)
		add(counts && other.Address == h.Address && h.Address != "",
			"it has the address %s, as has host %s", h.Address, other)
	}
	return problems
}

// identify chooses the name and the address of a host's node. A member keeps those that it has.
func (p preflight) identify(h *host) error {
	if h.member && h.Name != "" {
		return nil
	}
	h.Name = cmp.Or(h.NodeName, strings.ToLower(h.facts["hostname"]))
	own := strings.Fields(h.facts["addresses"])
	inNetwork := slices.IndexFunc(own, func(text string) bool {
		address, _ := netip.ParseAddr(text) // An invalid address is in no network.
		return slices.ContainsFunc(p.want.NodeNetworks, func(network netip.Prefix) bool {
			return network.Contains(address)
		})
	})
	switch {
	case h.NodeAddress != "" && !slices.Contains(own, h.NodeAddress):
		return fmt.Errorf("it does not have the nodeAddress %s; it has %s", h.NodeAddress, strings.Join(own, ", "))
	case h.NodeAddress != "":
		h.Address = h.NodeAddress
	case inNetwork >= 0:
		h.Address = own[inNetwork]
	case p.want.NodeNetworks != nil:
		return fmt.Errorf("none of its addresses (%s) is in internalNetworkCIDRs", strings.Join(own, ", "))
	case slices.Contains(own, h.Host.Host):
		h.Address = h.Host.Host
	case h.facts.has("outbound"):
		h.Address = h.facts["outbound"]
	case len(own) == 1:
		h.Address = own[0]
	default:
		return fmt.Errorf("it is not clear which of its addresses (%s) is its node's; give nodeAddress",
			strings.Join(own, ", "))
	}
	return nil
}

// checkForRemoval connects to the hosts, and checks only what removing some of them needs.
func (p preflight) checkForRemoval(ctx context.Context) error {
	return p.Step("check the hosts", func() error {
		if err := p.connectHosts(ctx); err != nil {
			return err
		}
		return p.checkControlPlanes()
	})
}
