// Package server starts a server: its data folder, its keys and its listener.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
	"github.com/slipway-fleet/slipway/internal/server/jobs"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/internal/server/vault"
)

const shutdownGrace = 20 * time.Second

// DefaultKeep is how long history is kept unless that is set.
const DefaultKeep = 90 * 24 * time.Hour

// Config is a server's settings.
type Config struct {
	Storage
	Machines Machines
	Listen   string
	// URL is where clients and agents reach the server. By default it is made from Listen.
	URL string
	// AdminToken, if set, becomes the first admin's only token.
	AdminToken string
	// Webhooks are the URLs that are told of events, signed with WebhookSecret.
	Webhooks      []string
	WebhookSecret string
	OIDC          httpapi.OIDC
	Vault         vault.Config
	// Keep is how long history is kept, and DefaultKeep if it is zero.
	Keep    time.Duration
	TLS     TLS
	Tuning  Tuning
	Version string
	Log     *slog.Logger
}

// Tuning holds what only tests change, so as not to wait. A zero is the default.
type Tuning struct {
	TaskLease, SweepInterval time.Duration
	ChunkSize                int
}

// Run serves until the context ends, then lets the requests under way finish.
func Run(ctx context.Context, config Config) (err error) {
	webhooks, err := jobs.NewWebhooks(config.Webhooks, config.WebhookSecret)
	if err != nil {
		return err
	}
	settings, err := config.Machines.drivers(config.Data)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // Serve has closed it, unless the start failed.
	address, secure, err := config.address(listener.Addr())
	if err != nil {
		return err
	}
	unlock, err := config.lock()
	if err != nil {
		return err
	}
	defer unlock()
	data, err := openData(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, data.db.Close()) }()

	identity, err := config.TLS.identity(ctx, data, address.Hostname(), secure)
	if err != nil {
		return err
	}
	if secure {
		listener = tls.NewListener(listener, &tls.Config{
			GetCertificate: identity.certificate, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		})
	}
	settings.URL, settings.CABundle, settings.Vault = address, identity.bundle, config.Vault
	settings.Webhooks, settings.TaskLease, settings.Log = config.Webhooks, config.Tuning.TaskLease, config.Log
	if settings.Program, err = programName(config.Version); err != nil {
		return err
	}
	all := services.New(data.db, settings)
	if err := data.ensureAdmin(ctx, all.Access); err != nil {
		return err
	}
	return config.runAll(ctx, all, listener, identity, webhooks)
}

// runAll runs the parts of a server that has started, until the context ends or one of them fails.
func (c Config) runAll(ctx context.Context, all *services.Services, listener net.Listener, identity *identity, webhooks jobs.Webhooks) error {
	running, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler:           httpapi.New(ctx, httpapi.Config{Services: all, Log: c.Log, Version: c.Version, OIDC: c.OIDC}),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}
	running.Go(func() error { return serve(ctx, server, listener) })
	running.Go(func() error {
		identity.watch(ctx)
		return nil
	})
	running.Go(func() error {
		return jobs.Run(ctx, jobs.Config{
			Services: all, Webhooks: webhooks, Log: c.Log,
			Keep: cmp.Or(c.Keep, DefaultKeep), SweepInterval: cmp.Or(c.Tuning.SweepInterval, jobs.DefaultSweepInterval),
		})
	})
	running.Go(func() error {
		all.DB.Listen(ctx, func(err error) { c.Log.Warn("cannot hear the other replicas", "error", err) })
		return nil
	})
	c.Log.Info("serving", "url", all.URL.String(), "listen", listener.Addr().String(), "data", c.Data)
	return running.Wait()
}

func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	return server.Shutdown(grace)
}

// address returns the server's public URL, and whether the listener speaks TLS.
// Plain HTTP is for loopback, or for when it is asked for.
func (c Config) address(listening net.Addr) (address *url.URL, secure bool, err error) {
	host, _, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return nil, false, err
	}
	secure = c.TLS.CertFile != "" || c.TLS.Always || !c.TLS.Never && !client.IsLoopback(host)
	if c.URL != "" {
		address, err = client.ParseURL(c.URL)
		if err == nil && secure && address.Scheme == "http" {
			err = fmt.Errorf("--url is %s, but the server speaks TLS; use https, or pass --plain-http", c.URL)
		}
		return address, secure, err
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return nil, false, err
		}
	}
	_, port, err := net.SplitHostPort(listening.String())
	address = &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if secure {
		address.Scheme = "https"
	}
	return address, secure, err
}
