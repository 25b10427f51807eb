package kv

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/hashicorp/vault/api"

	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// maxValueBytes is the limit on a value, which each cluster that uses it stores.
const maxValueBytes = 256 << 10

// Secret is what a path holds, by key.
type Secret map[string]any

// secretIn takes the outcome of a read.
func secretIn(answer *api.Secret, version int, err error) (Secret, error) {
	switch {
	case err != nil:
		return nil, err
	case answer == nil || answer.Data == nil:
		return nil, errNotFound
	case answer.LeaseID != "":
		return nil, errors.New("the secret has a lease, and Slipway reads only the static secrets of a KV engine")
	case version == 1:
		return answer.Data, nil
	}
	data, live := answer.Data["data"].(map[string]any)
	if !live {
		return nil, errors.New("the newest version of the secret is deleted")
	}
	return data, nil
}

// Value returns a key's value as a password. A number or a boolean is taken as JSON spells it.
func (s Secret) Value(key string) (string, error) {
	var text string
	switch value := s[key].(type) {
	case nil:
		return "", fmt.Errorf("the secret has no key %s", problem.Quote(key))
	case string:
		text = value
	case json.Number:
		text = value.String()
	case bool:
		text = strconv.FormatBool(value)
	default:
		return "", fmt.Errorf("the key %s holds a list or a map; store the password as text", problem.Quote(key))
	}
	if text == "" {
		return "", fmt.Errorf("the key %s is empty", problem.Quote(key))
	}
	if len(text) > maxValueBytes {
		return "", fmt.Errorf("the key %s exceeds the limit of %d KiB", problem.Quote(key), maxValueBytes>>10)
	}
	if hidden.IsCiphertext(text) {
		return "", fmt.Errorf("the key %s holds ciphertext of SOPS; store the decrypted value in Vault", problem.Quote(key))
	}
	return text, nil
}
