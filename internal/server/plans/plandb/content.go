package plandb

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// Content is what a plan brings besides its parts. It is kept until the plan has begun or ended.
type Content struct {
	Templates []v1.LocatedNode `json:"templates,omitempty"`
	// Imported holds, by template version, what another installation said of it.
	Imported  map[string]v1.TemplateStatus `json:"imported,omitempty"`
	Documents []DocumentEdit               `json:"documents,omitempty"`
	Catalogs  []librarydb.CatalogEdit      `json:"catalogs,omitempty"`
	Addons    []addondb.Change             `json:"addons,omitempty"`
	// Installs are the stored add-ons that it brings to clusters which are new, or get other labels.
	Installs []string `json:"installs,omitempty"`
	// LeftToAddons are the units that the plans of add-ons, which were made with it, take its catalogs to.
	LeftToAddons []string `json:"leftToAddons,omitempty"`
	// Ownerships are for all but the clusters that change, which get theirs as they are released.
	Ownerships []sourcedb.Ownership `json:"marks,omitempty"`
	Pruned     []Pruned             `json:"pruned,omitempty"`
	// Needs are the rights that starting it requires.
	Needs []auth.Right `json:"needs,omitempty"`
	// ConfinedTo are the namespaces that its new versions are limited to, unless there are none.
	ConfinedTo []string `json:"confinedTo,omitempty"`
	// Undoing counts the clusters that the rollout which it undoes had released.
	Undoing int `json:"undoing,omitempty"`
	// Named are the clusters that its documents speak of, but that it does not change.
	Named []string `json:"named,omitempty"`
	// Behind tells why some more of its source's clusters are not as that has them.
	Behind map[string]string `json:"behind,omitempty"`
	// Request is what it was made from, if it may have to be made again.
	Request *v1.Change `json:"request,omitempty"`
	// Hold is set if nothing of its start may take effect before it is approved.
	Hold *Hold `json:"hold,omitempty"`

	// The rest is settled when it is started or approved, and stored so that the work can be resumed.

	// Replaces are the plans that it may take clusters from.
	Replaces []string `json:"replaces,omitempty"`
	// Skip tells, by cluster, why its starter has left it out.
	Skip map[string]string `json:"skip,omitempty"`
	// Carried are the rollouts whose change it carries on, and PausedBy one of them that was paused.
	Carried  []string `json:"carried,omitempty"`
	PausedBy string   `json:"pausedBy,omitempty"`
	// NoHooks tells that the approval leaves out all delete hooks.
	NoHooks bool `json:"noHooks,omitempty"`
	// Only names the objects whose destructive steps are approved, unless all are.
	Only    []string               `json:"only,omitempty"`
	Terms   rolloutdb.Terms        `json:"terms,omitzero"`
	Edits   []rolloutdb.RecordEdit `json:"edits,omitempty"`
	Members []rolloutdb.NewMember  `json:"members,omitempty"`
}

// Hold tells why the plan of a commit is held.
type Hold struct {
	Reason string `json:"reason"`
	// Unreviewed tells that it lacks nothing but a review.
	Unreviewed bool `json:"unreviewed,omitempty"`
	// Changes has a digest for each unit and document that it changes.
	Changes map[string]string `json:"changes"`
	// Replace tells that its starter has agreed to cancel the changes of others that the plan shows.
	Replace bool `json:"replace,omitempty"`
}

// DocumentEdit is a new add-on, policy, profile or Secret.
type DocumentEdit struct {
	Document document.AnyStored `json:"document"`
	// Base is the stored one when the plan was made, if there was one.
	Base document.AnyStored `json:"base"`
}

// Pruned is a document to delete, if it is as it was when the plan was made.
type Pruned struct {
	v1.DocumentRef
	// Base is a cluster's release.
	Base v1.ReleaseID `json:"base,omitzero"`
	// Destroy tells that the cluster is not only forgotten.
	Destroy bool `json:"destroy,omitempty"`
}

// ContentOf returns a plan's content, which is empty once it has begun or ended.
func ContentOf(tx *db.Tx, id string) (*Content, error) {
	var sealed db.Sealed
	if err := tx.Get(&sealed, `SELECT sealed_content FROM plans WHERE id = ?`, id); err != nil {
		return nil, fmt.Errorf("read plan %s: %w", id, err)
	}
	content := &Content{}
	return content, tx.Unseal("plan "+id, sealed, content)
}

// StartedWithContent returns the plans that wait for approval, or are still being carried out.
func StartedWithContent(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT id FROM plans WHERE workspace = @workspace AND state IN (?, ?, ?) AND sealed_content IS NOT NULL`,
		Held, v1.PlanWaiting, v1.PlanRollingOut)
	return ids, db.Wrap(err, "find the plans that wait")
}

// SealContent does the slow part of SaveContent.
func SealContent(codec *db.Codec, id string, content *Content) db.Sealed {
	return codec.Seal("plan "+id, content)
}

// SaveContent replaces a plan's content. The zero value drops it.
func SaveContent(tx *db.Tx, id string, content db.Sealed) error {
	return db.Wrap(tx.Exec(`UPDATE plans SET sealed_content = ? WHERE id = ?`, content, id), "store plan %s", id)
}
