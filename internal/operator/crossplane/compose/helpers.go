package compose

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// templateData returns a request as go-templating shows it: in the JSON of its protocol. It is a copy, as a template
// may change it.
func templateData(r *Request) Object {
	state := func(s State) Object {
		shown := Object{}
		resources := Object{}
		for name, resource := range s.Resources {
			resources[name] = resourceData(resource)
		}
		if s.Composite.Object != nil {
			shown["composite"] = resourceData(s.Composite)
		}
		if len(resources) > 0 {
			shown["resources"] = resources
		}
		return shown
	}
	data := Object{
		"observed": state(r.Observed),
		"desired":  state(r.Desired),
		"context":  clone(r.Context),
		"input":    clone(r.Input),
	}
	if len(r.Required) > 0 {
		required := listed(r.Required, marked)
		data["requiredResources"] = required
		data["extraResources"] = required
	}
	credentials := Object{}
	for name, values := range r.Credentials {
		credentials[name] = Object{"credentialData": Object{"data": encoded(values)}}
	}
	data["credentials"] = credentials
	return data
}

func resourceData(r Resource) Object {
	shown := Object{"resource": marked(r.Object)}
	if len(r.Connection) > 0 {
		shown["connectionDetails"] = encoded(r.Connection)
	}
	if r.Ready != "" {
		shown["ready"] = "READY_" + strings.ToUpper(string(r.Ready))
	}
	return shown
}

// listed returns required resources in the protocol's form.
func listed(required map[string][]Object, copied func(Object) Object) Object {
	lists := Object{}
	for name, objects := range required {
		list := Object{}
		var items []any
		for _, object := range objects {
			items = append(items, Object{"resource": copied(object)})
			list["items"] = items
		}
		lists[name] = list
	}
	return lists
}

// marked returns a copy in which the values of a Secret stay out of error messages.
func marked(object Object) Object {
	object = clone(object)
	data, ok := object["data"].(Object)
	if ok && isSecret(object) {
		for key := range data {
			data[key] = form.Secret(textAt(data, key))
		}
	}
	return object
}

func encoded(values map[string][]byte) Object {
	object := Object{}
	for key, value := range values {
		object[key] = form.Secret(base64.StdEncoding.EncodeToString(value))
	}
	return object
}

// lookUp returns a helper that takes the template's data and a name. It follows keys, with the name in place of "".
func lookUp(keys ...string) engine.Helper {
	return engine.Helper{Arguments: 2, Call: func(_ any, args []any) (any, error) {
		data, isMap := args[0].(Object)
		name, isText := args[1].(string)
		if !isMap || !isText {
			return nil, errors.New("it takes the request, which is . or $, and a name")
		}
		path := make([]string, len(keys))
		for i, key := range keys {
			path[i] = cmp.Or(key, name)
		}
		return valueAt(data, path...), nil
	}}
}

func helpers() map[string]engine.Helper {
	const (
		letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
		digits  = "0123456789"
	)
	return map[string]engine.Helper{
		"getComposedResource":          lookUp("observed", "resources", "", "resource"),
		"getComposedConnectionDetails": lookUp("observed", "resources", "", "connectionDetails"),
		"getExtraResources":            lookUp("requiredResources", "", "items"),
		"getExtraResourcesFromContext": lookUp("context", requiredKey, "", "items"),
		"getCredentialData":            {Arguments: 2, Call: credentialData},
		"getResourceCondition":         {Arguments: 2, Call: resourceCondition},
		"getCompositeResource": {Arguments: 1, Call: func(_ any, args []any) (any, error) {
			data, _ := args[0].(Object)
			return valueAt(data, "observed", "composite", "resource"), nil
		}},
		"setResourceNameAnnotation": {Arguments: 1, Structure: true, Call: func(_ any, args []any) (any, error) {
			name, _ := args[0].(string)
			if name == "" {
				return nil, errors.New("it takes a name")
			}
			return Object{nameAnnotation: name}, nil
		}},

		"randAlpha":    randomText(letters),
		"randAlphaNum": randomText(letters + digits),
		"randNumeric":  randomText(digits),
		"uuidv4": {Call: func(d any, _ []any) (any, error) {
			id, err := uuid.NewRandomFromReader(d.(*seededRandom))
			if err != nil {
				return nil, err
			}
			return id.String(), nil
		}},
		"randomChoice": {Arguments: -1, Call: func(d any, args []any) (any, error) {
			if len(args) == 0 {
				return nil, errors.New("it has nothing to choose from")
			}
			return args[d.(*seededRandom).intN(len(args))], nil
		}},
	}
}

func credentialData(_ any, args []any) (any, error) {
	found, err := lookUp("credentials", "", "credentialData", "data").Call(nil, args)
	if err != nil {
		return nil, err
	}
	values, _ := found.(Object)
	decoded := Object{}
	for key, value := range values {
		secret, _ := value.(form.Secret)
		text, _ := base64.StdEncoding.DecodeString(string(secret)) // It was encoded here.
		decoded[key] = form.Secret(text)
	}
	return decoded, nil
}

// resourceCondition returns a map with the keys that toYaml prints for Crossplane's struct. conditionField finds them
// by their Go names.
func resourceCondition(_ any, args []any) (any, error) {
	name, _ := args[0].(string)
	object, _ := args[1].(Object)
	if inner, wrapped := object["resource"].(Object); wrapped {
		object = inner
	}
	c := FindCondition(object, name)
	generation, _ := c["observedGeneration"].(int64)
	return Object{
		"type":               name,
		"status":             cmp.Or(textAt(c, "status"), "Unknown"),
		"reason":             textAt(c, "reason"),
		"message":            textAt(c, "message"),
		"lasttransitiontime": cmp.Or(textAt(c, "lastTransitionTime"), "0001-01-01T00:00:00Z"),
		"observedgeneration": generation,
	}, nil
}

func conditionField(object Object, key string) any {
	if object["lasttransitiontime"] == nil {
		return nil
	}
	return object[strings.ToLower(key)]
}

// seededRandom generates the same numbers for the same seed, so that a template with random values does not change on
// every run.
type seededRandom struct {
	seed  []byte
	reads uint64
}

// Read fills up to 32 bytes.
func (d *seededRandom) Read(into []byte) (int, error) {
	d.reads++
	mac := hmac.New(sha256.New, d.seed)
	mac.Write(binary.BigEndian.AppendUint64(nil, d.reads))
	return copy(into, mac.Sum(nil)), nil
}

func (d *seededRandom) intN(n int) int {
	var drawn [8]byte
	_, _ = d.Read(drawn[:]) // It never fails.
	return int(binary.BigEndian.Uint64(drawn[:]) % uint64(n))
}

func randomText(alphabet string) engine.Helper {
	const longest = 1024
	return engine.Helper{Arguments: 1, Call: func(d any, args []any) (any, error) {
		length, whole := args[0].(int64)
		if !whole || length < 0 || length > longest {
			return nil, fmt.Errorf("it takes a length, up to a limit of %d", longest)
		}
		text := make([]byte, length)
		for i := range text {
			text[i] = alphabet[d.(*seededRandom).intN(len(alphabet))]
		}
		return string(text), nil
	}}
}
