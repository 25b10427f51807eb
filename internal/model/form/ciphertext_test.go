package form_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func TestStoredCiphertextBlocksNothingAndNewIsRefused(t *testing.T) {
	t.Parallel()
	const ciphertext = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"
	schema, _ := form.Parameters("t v1", []v1.FormField{{Key: "token", Type: "string", Format: "password"}, {Key: "site", Type: "string"}})
	stored := form.Answers{
		"token": {Value: tree.Text(ciphertext), Origin: v1.OriginUser, Secret: true},
		"site":  {Value: tree.Text(ciphertext), Origin: v1.OriginUser},
	}
	for _, values := range []*v1.Node{stored.Written(), stored.Written().With("token", tree.Text("fixed"))} {
		if _, problems := schema.Fill(form.Input{Values: values, Prior: stored}); problems != nil {
			t.Errorf("with stored values: %v", problems)
		}
	}
	_, problems := schema.Fill(form.Input{Values: stored.Revealed()})
	if strings.Count(problems.Error(), "this is ciphertext of SOPS") != 2 {
		t.Errorf("with new values: %v", problems)
	}
}
