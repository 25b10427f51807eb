package gitsync

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/sources"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// source is a Git source as one snapshot has it.
type source struct {
	sourcedb.Placed
	doc  *v1.GitSourceDocument
	spec v1.GitSourceSpec
	// specDigest changes with every edit of the document.
	specDigest string
	state      sourcedb.State
	// outcomes has one for each of the state's commits.
	outcomes []outcome
}

func readSource(tx *db.Tx, name string) (*source, error) {
	doc, err := librarydb.RequireSource(tx, name)
	if err != nil {
		return nil, err
	}
	src := &source{Placed: sourcedb.Placed{Workspace: tx.Workspace, Name: name}, doc: doc, spec: doc.Spec, specDigest: digest(tx.Codec, doc.Spec)}
	if src.state, err = sourcedb.StateOf(tx, name); err != nil {
		return nil, err
	}
	if src.outcomes, err = outcomesOf(tx, src.state.Commits); err != nil {
		return nil, err
	}
	if src.headOutcome().stopped { // To try the rest of the commit again would start that part again too.
		src.state.Planning = sourcedb.Failure{}
	}
	return src, nil
}

// headOutcome returns that of the newest commit.
func (src *source) headOutcome() outcome {
	if len(src.outcomes) == 0 {
		return outcome{status: sourcedb.CommitStatus{State: v1.SourcePending}}
	}
	return src.outcomes[len(src.outcomes)-1]
}

func (s *Service) read(ctx context.Context, name string) (*source, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*source, error) { return readSource(tx, name) })
}

// digest is keyed, since the values may hold passwords.
func digest(codec *db.Codec, values ...any) string {
	text, _ := json.Marshal(values) // They are parts of documents.
	return codec.Key().Digest(text)
}

// resolve returns a spec in which every password is text.
func (s *Service) resolve(ctx context.Context, spec v1.GitSourceSpec) (v1.GitSourceSpec, error) {
	return document.ResolveSource(spec, func(reference string) (string, error) { return s.FromVault(ctx, reference) })
}

// textOf returns a password that has been resolved, or "" for one that is left out.
func textOf(password *v1.Node) string {
	if password.Absent() {
		return ""
	}
	return password.Text
}

// caller has the source's roles, and no others.
func (src *source) caller() auth.Caller {
	return auth.Caller{Name: "source " + src.Name, Workspace: src.Workspace, Roles: src.spec.Roles}
}

func (src *source) ref() string { return document.SourceRef(src.spec) }

// branchName is the ref as a forge's API names it.
func (src *source) branchName() string { return strings.TrimPrefix(src.ref(), "refs/heads/") }

// remote and forge need a spec that has been resolved.
func (src *source) remote() gitrepo.Remote {
	return gitrepo.Remote{
		URL: src.spec.URL, Username: src.spec.Username, Password: textOf(src.spec.Password),
		SSHKey: textOf(src.spec.SSHKey), KnownHosts: src.spec.KnownHosts,
	}
}

func (src *source) forge() (forge.Forge, error) {
	return forge.New(src.spec.Forge.Type, sources.WebURL(src.spec), cmp.Or(textOf(src.spec.Forge.Token), textOf(src.spec.Password)))
}

// statusContext names the source's statuses. Several sources may follow one repository.
func (src *source) statusContext() string {
	if src.Workspace == auth.DefaultWorkspace {
		return "slipway/" + src.Name
	}
	return "slipway/" + src.Workspace + "/" + src.Name
}

// consoleURL returns that of a page in a source's workspace.
func (s *Service) consoleURL(src *source, page ...string) string {
	return s.URL.JoinPath(append([]string{"console", src.Workspace}, page...)...).String()
}
