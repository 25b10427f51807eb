package library

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
)

// WhyRoleIsNeeded begins the refusal of someone who lacks a role of a Git source.
func WhyRoleIsNeeded(source *v1.GitSourceDocument, role v1.Role) string {
	return fmt.Sprintf("source %s has the role %s, so this requires that role too", source.Metadata.Name, role)
}

// RequireRolesOf refuses a caller who lacks a role of a stored Git source.
func RequireRolesOf(tx *db.Tx, name string) error {
	source, err := librarydb.RequireSource(tx, name)
	if err != nil {
		return err
	}
	for _, role := range source.Spec.Roles {
		if err := tx.Caller.Require(auth.RightsOf(role)...); err != nil {
			return fmt.Errorf("%s: %w", WhyRoleIsNeeded(source, role), err)
		}
	}
	return nil
}
