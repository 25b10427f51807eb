package kustomize

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// minSecretLength is that of the shortest value which is looked for in other objects. Shorter ones occur there by chance.
const minSecretLength = 6

// markCopiedSecrets marks the values that replacements or vars may have copied from a Secret.
func (r *Reached) markCopiedSecrets(objects []Object) {
	if !r.mayCopy() {
		return
	}
	var pairs []string
	for _, secret := range secretValues(objects) {
		pairs = append(pairs, secret, "")
	}
	withoutSecrets := strings.NewReplacer(pairs...)
	for i, object := range objects {
		for pointer, node := range object.Root.Walk() {
			identifies := slices.Contains([]string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}, pointer)
			isData := isSecret(object.Root) && (strings.HasPrefix(pointer, "/data/") || strings.HasPrefix(pointer, "/stringData/"))
			if !identifies && !isData && withoutSecrets.Replace(node.Text) != node.Text {
				node.Secret = true
				objects[i].JSON = nil
			}
		}
	}
}

func (r *Reached) mayCopy() bool {
	for _, content := range r.Files {
		if bytes.Contains(content, []byte("replacements")) || bytes.Contains(content, []byte("objref")) {
			return true
		}
	}
	return false
}

func isSecret(root *v1.Node) bool {
	return root.TextOf("kind") == "Secret" && root.TextOf("apiVersion") == "v1"
}

// secretValues returns those of all Secrets, both as they are written and decoded.
func secretValues(objects []Object) (values []string) {
	for _, object := range objects {
		if !isSecret(object.Root) {
			continue
		}
		for _, item := range object.Root.Get("stringData").Children() {
			values = append(values, item.Text)
		}
		for _, item := range object.Root.Get("data").Children() {
			plain, _ := base64.StdEncoding.DecodeString(item.Text) // Validation tells of one that is not base64.
			values = append(values, item.Text, string(plain))
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < minSecretLength })
}
