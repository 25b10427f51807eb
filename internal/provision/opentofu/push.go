package opentofu

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// PushState implements provision.StateKeeper.
func (Driver) PushState(machines *provision.Machines, text string) (*v1.PushedState, error) {
	if len(text) > v1.MaxStateBytes {
		return nil, fmt.Errorf("it exceeds the limit of %d MiB", v1.MaxStateBytes>>20)
	}
	next, err := parseState(text)
	if err != nil {
		return nil, err
	}
	var s stack
	if err := provision.Recall(machines.Engine, &s); err != nil {
		return nil, err
	}
	var current state
	if machines.State != "" {
		if current, err = parseState(machines.State); err != nil {
			return nil, fmt.Errorf("read the stored state: %w", err)
		}
		if err := checkSuccessor(next, current); err != nil {
			return nil, err
		}
	}
	if err := checkProviders(next, current, s.Providers); err != nil {
		return nil, err
	}
	if s.Folder != "" {
		s.recordUnsaved()
	}
	stored := instancesIn(machines.State)
	pushed := instancesIn(text)
	forked := s.forked(stored, pushed)
	if forked != nil && machines.Restored == "" {
		return nil, fmt.Errorf("the stored state has another object for %s, which would be left unmanaged; "+
			"if that is meant, first push a state without it", problem.Names("resource", forked))
	}
	for address := range stored {
		if _, kept := pushed[address]; !kept { // It may still exist, so making it again needs approval.
			s.Unsaved.add(digest(text), address, "")
		}
	}
	s.Applied = ""
	s.Unsaved.Unknown = false
	machines.State = text
	machines.Restored = ""
	machines.Made = machines.Made || len(pushed) > 0
	machines.Engine, _ = json.Marshal(s) // It was read from JSON.
	return &v1.PushedState{
		Lineage: next.Lineage, Serial: next.Serial, FormerSerial: current.Serial, Resources: len(pushed),
	}, nil
}

// checkSuccessor refuses a state that is not a later version of the current one.
func checkSuccessor(next, current state) error {
	switch {
	case next.Lineage != current.Lineage:
		return fmt.Errorf("its lineage is %s, and the cluster's is %s; it is the state of something else",
			problem.Quote(next.Lineage), problem.Quote(current.Lineage))
	case next.Serial <= current.Serial:
		return fmt.Errorf("its serial is %d, and the stored state's is %d; only a newer state is taken",
			next.Serial, current.Serial)
	}
	return nil
}

// checkProviders refuses a provider that the cluster has not used: tofu would install it, and run it on the server.
func checkProviders(next, current state, lockFile string) error {
	known := map[string]bool{"terraform.io/builtin/terraform": true}
	for _, resource := range current.Resources {
		known[providerOf(resource.Provider)] = true
	}
	for _, resource := range next.Resources {
		provider := providerOf(resource.Provider)
		if !known[provider] && !strings.Contains(lockFile, fmt.Sprintf("provider %q", provider)) {
			return fmt.Errorf("it names the provider %s, which the cluster's module has not used",
				problem.Quote(provider))
		}
	}
	return nil
}

// providerOf returns the source in an address such as module.a.provider["registry.opentofu.org/hashicorp/aws"].west.
func providerOf(address string) string {
	match := providerAddress.FindStringSubmatch(address)
	if match == nil {
		return address
	}
	return match[1]
}

var providerAddress = regexp.MustCompile(`^(?:module\.[\w-]+\.)*provider\["([^"\\]+)"\]`)

// forked returns the resources for which the two states have different objects, unless a lost apply explains that.
func (s *stack) forked(stored, pushed map[string]instance) (addresses []string) {
	for _, address := range slices.Sorted(maps.Keys(stored)) {
		next, kept := pushed[address]
		_, suspected := s.Unsaved.Creates[address]
		if kept && next.id != stored[address].id && !suspected && !s.Unsaved.Unknown {
			addresses = append(addresses, shortAddress(address))
		}
	}
	return addresses
}
