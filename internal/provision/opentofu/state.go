package opentofu

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// stateVersion is the format that OpenTofu writes.
const stateVersion = 4

// state is the part of OpenTofu's state that the driver reads.
type state struct {
	Version   int
	Lineage   string
	Serial    uint64
	Resources []struct {
		Module, Mode, Type, Name, Provider string
		Instances                          []struct {
			Key          any `json:"index_key"`
			Deposed      string
			Attributes   map[string]any
			Dependencies []string
		}
	}
}

// instance is one managed object in a state.
type instance struct {
	// id is the provider's, which may be empty. fingerprint is the id, or else a digest of the attributes.
	id, fingerprint string
	// dependencies are addresses without keys.
	dependencies []string
}

func parseState(text string) (s state, _ error) {
	err := json.Unmarshal([]byte(text), &s)
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if ok && mismatch.Field != "" {
		return s, fmt.Errorf("its field %s has the wrong type", strings.ToLower(mismatch.Field))
	}
	if err != nil {
		return s, errors.New("it is not a whole JSON document of a state") // The decoder's own error may quote it.
	}
	if s.Version != stateVersion || s.Resources == nil {
		return s, fmt.Errorf("it is not an unencrypted state of format version %d", stateVersion)
	}
	return s, nil
}

// isEmpty reports whether a stored state is known to have no resources.
func isEmpty(text string) bool {
	s, err := parseState(text)
	return text == "" || err == nil && len(s.Resources) == 0
}

// instancesIn returns the current objects of a stored state, which may be empty, by address.
func instancesIn(text string) map[string]instance {
	s, _ := parseState(text) // tofu reports a state that cannot be read.
	instances := map[string]instance{}
	for _, resource := range s.Resources {
		for _, object := range resource.Instances {
			if resource.Mode != "managed" || object.Deposed != "" {
				continue
			}
			id, _ := object.Attributes["id"].(string)
			address := addressOf(resource.Module, resource.Type, resource.Name, object.Key)
			instances[address] = instance{
				id: id, fingerprint: cmp.Or(id, digest(object.Attributes)), dependencies: object.Dependencies,
			}
		}
	}
	return instances
}

// addressOf writes an address as tofu does.
func addressOf(module, kind, name string, key any) string {
	address := strings.TrimPrefix(module+"."+kind+"."+name, ".")
	switch key := key.(type) {
	case nil:
		return address
	case string:
		return address + strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("[%q]", key))
	default:
		return fmt.Sprintf("%s[%v]", address, key)
	}
}

// emptyState is stored before the first apply. tofu keeps its lineage, so even a first state that was never stored can
// be recognized as this cluster's.
func emptyState() string {
	const format = `{"version": %d, "terraform_version": "1.10.0", "serial": 0, "lineage": %q, "outputs": {}, "resources": []}` + "\n"
	return fmt.Sprintf(format, stateVersion, uuid.NewString())
}
