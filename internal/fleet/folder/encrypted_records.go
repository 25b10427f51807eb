package folder

import (
	"path"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/sops"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// DecryptRecords returns a file for catalog import, which SOPS may have encrypted for the user.
// What that hides in YAML or JSON is marked as secret, apart from names. A table can only be encrypted as a whole.
func DecryptRecords(name string, saved []byte) ([]byte, v1.Problems) {
	encrypted := sops.Parse(name, saved)
	if encrypted == nil {
		return saved, nil
	}
	if problems := encrypted.Decrypt(sops.UserKeys()); problems != nil {
		return nil, problems
	}
	if !encrypted.IsStructured() {
		content, problems := encrypted.Plain()
		problems.Warn(v1.Position{File: name}, sops.Field, "SOPS has encrypted this file as a whole; only the fields with format: password stay secret")
		return content, problems
	}
	text, problems := encrypted.Replace(func(v sops.Value) *v1.Node {
		namesRecord := path.Base(v.Pointer) == "name" && path.Base(path.Dir(v.Pointer)) != "values"
		if namesRecord || identityPlace.MatchString(v.Pointer) && path.Base(v.Pointer) != "type" {
			return v.Node
		}
		return form.Mark(v.Node)
	})
	return []byte(text), problems
}
