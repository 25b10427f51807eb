package seal_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
)

func TestAValueOpensOnlyWhereAndAsItWasSealed(t *testing.T) {
	box, _ := seal.New(seal.NewKey() + "\r\n")
	other, _ := seal.New(seal.NewKey())
	plain := bytes.Repeat([]byte("secret "), 1000)
	sealed := box.Seal("here", plain)

	if opened, err := box.Open("here", sealed); err != nil || !bytes.Equal(opened, plain) || len(sealed) > len(plain)/10 {
		t.Errorf("%d bytes open to %d: %v", len(sealed), len(opened), err)
	}
	if bytes.Equal(sealed, box.Seal("here", plain)) {
		t.Error("equal values look equal")
	}
	if _, err := box.Open("elsewhere", sealed); err == nil {
		t.Error("it opens in another place")
	}
	if _, err := other.Open("here", sealed); !errors.Is(err, seal.ErrWrongKey) {
		t.Errorf("with another key: %v", err)
	}
	sealed[len(sealed)-1]++
	if _, err := box.Open("here", sealed); err == nil {
		t.Error("it opens after a change")
	}
}
