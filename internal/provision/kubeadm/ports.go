package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// portsBetween returns the TCP ports of one host that another must reach, if one of the two is yet to join.
func portsBetween(from, to *host) (ports []string) {
	if from == to || from.member && to.member {
		return nil
	}
	if controlPlane(from) && controlPlane(to) {
		ports = append(ports, "2379", "2380")
	}
	if controlPlane(to) && staying(from) {
		ports = append(ports, "6443")
	}
	if controlPlane(from) && staying(from) && staying(to) {
		ports = append(ports, "10250")
	}
	return ports
}

// checkPorts connects from host to host, and names the ports that are closed. It leaves nothing on a host.
func (p preflight) checkPorts(ctx context.Context, hosts []*host) error {
	var listeners sync.WaitGroup
	untilDone, done := io.Pipe()
	defer listeners.Wait()
	defer func() { _ = done.Close() }() // That ends the listeners, and cannot fail.
	err := concurrently(hosts, func(to *host) error {
		var ports, addresses []string
		for _, from := range hosts {
			for _, port := range portsBetween(from, to) {
				// A member's own programs may want their ports at any moment.
				if !to.member && !to.facts.lists("ports", port) && !slices.Contains(ports, port) {
					ports = append(ports, port)
					addresses = append(addresses, net.JoinHostPort(to.Address, port))
				}
			}
		}
		if len(ports) == 0 {
			return nil
		}
		// A failure to listen is harmless, except that a firewall which rejects connections then looks like an unused
		// port.
		listeners.Go(func() {
			_, _ = p.scriptWithPayload(ctx, to, "listen", remote.Values{"shared": "", "addresses": lines(addresses...)},
				untilDone)
		})
		answers, err := p.script(ctx, to, "await-ports", remote.Values{"shared": "", "wanted": lines(ports...)})
		if err != nil {
			return fmt.Errorf("host %s: listen on its ports: %w", to, err)
		}
		to.facts["ports"] = answers["ports"]
		return nil
	})
	if err != nil {
		return err
	}
	failures := make([]map[string]string, len(hosts))
	dialErr := concurrently(hosts, func(from *host) (err error) {
		failures[slices.Index(hosts, from)], err = p.dial(ctx, from, hosts)
		return err
	})
	errs := []error{dialErr}
	for _, to := range hosts {
		errs = append(errs, closedPorts(to, hosts, failures))
	}
	return errors.Join(errs...)
}

// dial returns why a host cannot connect to the others, by HOST:PORT.
func (p preflight) dial(ctx context.Context, from *host, hosts []*host) (map[string]string, error) {
	var addresses []string
	for _, to := range hosts {
		for _, port := range portsBetween(from, to) {
			addresses = append(addresses, net.JoinHostPort(to.Address, port))
		}
	}
	if len(addresses) == 0 {
		return nil, nil
	}
	answers, err := p.script(ctx, from, "dial", remote.Values{"shared": "", "addresses": lines(addresses...)})
	if err != nil {
		return nil, fmt.Errorf("host %s: connect to the other hosts: %w", from, err)
	}
	failures := map[string]string{}
	for line := range strings.Lines(answers["failures"]) {
		address, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		failures[address] = strings.ToLower(cmp.Or(reason, "no answer"))
	}
	return failures, nil
}

// closedPorts returns an error that names the closed ports of one host, or nil. failures[i] is dial's result for
// hosts[i].
func closedPorts(to *host, hosts []*host, failures []map[string]string) error {
	var closed, flags []string
	for _, port := range []string{"2379", "2380", "6443", "10250"} {
		var sources []string
		var why string
		for i, from := range hosts {
			reason := failures[i][net.JoinHostPort(to.Address, port)]
			if reason != "" && (reason != "connection refused" || to.facts.lists("ports", port)) {
				sources = append(sources, from.String())
				why = reason
			}
		}
		if len(sources) > 0 {
			closed = append(closed,
				fmt.Sprintf("TCP port %s is closed to %s (%s)", port, problem.Names("host", sources), why))
			flags = append(flags, "--add-port="+port+"/tcp")
		}
	}
	if len(closed) == 0 {
		return nil
	}
	advice := "allow that for " + to.Address + " in the firewalls on the hosts and between them"
	if to.facts.lists("active", "firewalld") {
		advice = "it runs firewalld, so run there: firewall-cmd --permanent " + strings.Join(flags, " ") + " && firewall-cmd --reload"
	}
	return fmt.Errorf("host %s: %s; %s", to, strings.Join(closed, "; "), advice)
}
