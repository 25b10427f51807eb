// Package services wires the server's services together. It has only what needs several of them.
package services

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/addons"
	"github.com/slipway-fleet/slipway/internal/server/agents"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/charttests"
	"github.com/slipway-fleet/slipway/internal/server/clusters"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/maintenance"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/renewals"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/sources"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitsync"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
	"github.com/slipway-fleet/slipway/internal/server/vault"
)

// Config describes the installation.
type Config struct {
	// URL is where agents reach the server.
	URL *url.URL
	// CABundle returns the PEM, in base64, that verifies the server now. It may be nil, or return "", without TLS.
	CABundle func() string
	// AgentImage is the agent's in a registry, or empty.
	AgentImage string
	// Webhooks are the URLs that are told of events.
	Webhooks []string
	// Drivers work on machines, by their names. CheckInterval is how often those are checked, unless it is zero.
	Drivers       map[string]provision.Driver
	CheckInterval time.Duration
	// TaskLease is how long a task waits for a server that has died, and tasks.DefaultLease if it is zero.
	TaskLease time.Duration
	Profiles  profile.Installation
	// Management is nil if there is no management cluster.
	Management Management
	Vault      vault.Config
	// Program names this build of Slipway.
	Program string
	// Log gets each event too, unless it is nil.
	Log *slog.Logger
}

// Management is the cluster that takes profiles' platform manifests.
type Management interface {
	provision.Driver
	// Review says why it would not take a kind, or "".
	Review(ctx context.Context, apiVersion, kind string) string
}

// Services is all that a server can do. Each method works for the caller of its context, and checks that one's rights.
type Services struct {
	DB  *db.DB
	URL *url.URL

	Access      *access.Service
	Addons      *addons.Service
	Agents      *agents.Service
	Audit       *audit.Service
	ChartTests  *charttests.Service
	Clusters    *clusters.Service
	Events      *events.Hub
	Git         *gitsync.Service
	Library     *library.Service
	Maintenance *maintenance.Service
	Planner     *planner.Service
	Plans       *plans.Service
	Renewals    *renewals.Service
	Rollouts    *rollouts.Service
	Sources     *sources.Service
	Tasks       *tasks.Service
	Vault       *vault.Service
	VaultPoller *vault.Poller

	caBundle func() string
}

// New returns those of a database, which must have been upgraded with maintenance.Upgrade.
func New(database *db.DB, config Config) *Services {
	if config.CABundle == nil {
		config.CABundle = func() string { return "" }
	}
	outlines := librarydb.NewOutlines()
	masker := masking.Masker{Outlines: outlines}
	announcer := &events.Announcer{Server: config.URL, Webhooks: config.Webhooks, Log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}

	s := &Services{DB: database, URL: config.URL, caBundle: config.CABundle}
	s.Access = access.New(database)
	s.Addons = &addons.Service{DB: database, Outlines: outlines}
	s.Audit = &audit.Service{DB: database, Mask: masker.Audit}
	s.Events = events.NewHub(database)
	s.Library = &library.Service{DB: database, Outlines: outlines, Installation: config.installation}
	s.Vault = vault.New(database, config.Vault, announcer.Log)
	s.Maintenance = &maintenance.Service{DB: database}
	s.Sources = &sources.Service{DB: database}
	s.Tasks = &tasks.Service{
		DB: database, Announcer: announcer, Drivers: config.Drivers, Management: config.Management,
		CheckInterval: config.CheckInterval, Lease: cmp.Or(config.TaskLease, tasks.DefaultLease), Connection: config.connection,
	}
	s.Clusters = &clusters.Service{DB: database, Masker: masker, Tasks: s.Tasks, Connection: config.connection}
	s.Tasks.Destroyed = s.Clusters.Destroyed
	s.Agents = agents.New(database, s.Events, announcer, s.Tasks)
	s.Rollouts = &rollouts.Service{DB: database, Announcer: announcer, Listening: database.Now()}
	s.Plans = &plans.Service{DB: database, Announcer: announcer, Masker: masker, Rollouts: s.Rollouts, Clusters: s.Clusters, Library: s.Library}
	s.Planner = planner.New(planner.Config{
		DB: database, Plans: s.Plans, Rollouts: s.Rollouts, Agents: s.Agents, Outlines: outlines,
		URL: config.URL, CABundle: config.CABundle, Drivers: config.Drivers,
		Installation: config.installation, HasManagement: config.Management != nil, Program: config.Program,
		NewVaultReader: s.Vault.NewReader,
	})
	s.ChartTests = &charttests.Service{DB: database, Masker: masker, RecoverStandby: s.Planner.RecoverStandby}
	s.VaultPoller = &vault.Poller{Service: s.Vault, Access: s.Access, Planner: s.Planner, Plans: s.Plans}
	s.Git = gitsync.New(gitsync.Config{DB: database, Planner: s.Planner, Masker: masker, URL: config.URL, FromVault: s.Vault.Resolve, Log: announcer.Log})
	s.Renewals = &renewals.Service{DB: database, Planner: s.Planner}
	return s
}

func (c Config) connection() v1.AgentToken {
	return v1.AgentToken{URL: c.URL.String(), CABundle: c.CABundle(), AgentImage: c.AgentImage}
}

// installation returns the settings for profiles for one request, which asks the management cluster about each kind once.
func (c Config) installation(ctx context.Context) profile.Installation {
	installation := c.Profiles
	if c.Management == nil {
		return installation
	}
	answers := map[[2]string]string{}
	installation.Review = func(apiVersion, kind string) string {
		key := [2]string{apiVersion, kind}
		if _, asked := answers[key]; !asked {
			answers[key] = c.Management.Review(ctx, apiVersion, kind)
		}
		return answers[key]
	}
	return installation
}

// CurrentCA returns the certificates that verify the server. They are public, so it requires no right.
func (s *Services) CurrentCA(context.Context) (*v1.CABundle, error) {
	text, err := base64.StdEncoding.DecodeString(s.caBundle())
	if err != nil {
		return nil, fmt.Errorf("read the server's CA bundle: %w", err)
	}
	return &v1.CABundle{PEM: string(text)}, nil
}

// Ping fails unless the database answers and takes writes.
func (s *Services) Ping(ctx context.Context) error {
	if _, err := db.Query(auth.AsServer(ctx, auth.Everywhere), s.DB, auth.Read, db.Epoch); err != nil {
		return err
	}
	return s.DB.Writable(ctx)
}
