package access

import (
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

const maxVaultPaths = 200

// VaultPaths returns the paths of Vault that the transaction's workspace may read. One that is deleted has none.
func VaultPaths(tx *db.Tx) ([]string, error) {
	w, err := db.Optional(db.First(workspaces(tx, `name = @workspace`)))
	if w == nil {
		return nil, err
	}
	return w.vaultPaths(), nil
}

// vaultPaths returns nil if there are none.
func (w *workspace) vaultPaths() []string { return slices.Collect(strings.FieldsSeq(w.VaultPaths)) }

// nextVaultPaths returns what a request makes of the stored paths. One that leaves them out keeps them.
func (w *workspace) nextVaultPaths(asked []string) (paths []string, _ error) {
	if asked == nil {
		return w.vaultPaths(), nil
	}
	if len(asked) > maxVaultPaths {
		return nil, refusal.Invalid("the paths of Vault exceed the limit of %d; allow a folder that holds several", maxVaultPaths)
	}
	for _, written := range asked {
		path := strings.TrimSuffix(written, "/")
		if strings.HasSuffix(path, "*") {
			return nil, refusal.Invalid("Vault path %s: leave out the *; a path allows all that is below it", problem.Quote(written))
		}
		if err := vaultref.CheckPath(path); err != nil {
			return nil, refusal.Invalid("Vault path %s: %v", problem.Quote(written), err)
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
