// Demo runs the example fleet and the example add-ons on three real control planes until it is interrupted.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-fleet/slipway/test/lab"
)

const next = `
The fleet is running. This link signs in to its console, once and within ten minutes:

  %[2]s

Or, in another terminal:

  source %[1]s/env

  slipway console    # another link
  slipway get clusters
  slipway describe cluster production
  kubectl-dev get addresspools,namespaces

  # Break something, and see it come back.
  kubectl-dev delete resourcequota team -n shop
  kubectl-dev get resourcequota -n shop

  # Move the fleet to version 2 in waves. It stops for approval before production; undo it instead.
  slipway upgrade platform-baseline --to 2 --policy staged --wait
  slipway rollout undo --wait

  # Promote one add-on. The template and the other add-on stay as they are.
  slipway get addons
  slipway upgrade --addon alert-routes --to 2 -l env=staging --wait
  slipway addon pin alert-routes production --reason "Waits for the audit"
  slipway describe addon alert-routes

  # Drop a team. That deletes a namespace, so the plan waits for approval. $FLEET is a copy of examples/fleet and examples/addons.
  sed -i.old 's/, sandbox//' $FLEET/clusters/dev.yaml
  slipway apply -f $FLEET/clusters/dev.yaml

The logs are in %[1]s. Ctrl-C stops everything and deletes that folder.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // A closed terminal or pipe must not cut the clean-up short.
	err := run(ctx)
	interrupted := ctx.Err() != nil
	if stop(); err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	program, err := filepath.Abs("bin/slipway")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "slipway-demo-")
	if err != nil {
		return err
	}
	d := demo{Installation: lab.Installation{Program: program, Dir: dir}, names: []string{"dev", "staging", "production"}}
	defer d.stop()
	for _, step := range []func(context.Context) error{d.startControlPlanes, d.applyExample, d.startAgents, d.writeEnv} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	link, err := d.Run(ctx, "console")
	if err != nil {
		return err
	}
	fmt.Printf(next, dir, link)
	<-ctx.Done()
	return nil
}

type demo struct {
	lab.Installation
	names  []string
	planes []*lab.ControlPlane
}

func (d *demo) fleet() string { return filepath.Join(d.Dir, "fleet") }

// show runs a slipway command in plain view.
func (d *demo) show(ctx context.Context, args ...string) error {
	fmt.Println("\n$ slipway", strings.ReplaceAll(strings.Join(args, " "), d.fleet(), "$FLEET"))
	out, err := d.Run(ctx, args...)
	fmt.Println(out)
	return err
}

func (d *demo) startControlPlanes(ctx context.Context) error {
	fmt.Println("Starting a control plane with its controllers for", strings.Join(d.names, ", "), "...")
	d.planes = make([]*lab.ControlPlane, len(d.names))
	var starts errgroup.Group
	for i, name := range d.names {
		starts.Go(func() (err error) {
			d.planes[i], err = lab.StartCluster(ctx, filepath.Join(d.Dir, name+".kubeconfig"), nil)
			return err
		})
	}
	return starts.Wait()
}

func (d *demo) applyExample(ctx context.Context) error {
	if err := os.CopyFS(d.fleet(), os.DirFS("examples/fleet")); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(d.fleet(), "addons"), os.DirFS("examples/addons")); err != nil {
		return err
	}
	if err := d.Start(ctx); err != nil {
		return err
	}
	return d.show(ctx, "apply", "-f", d.fleet(), "--yes")
}

func (d *demo) startAgents(ctx context.Context) error {
	fmt.Println("\nStarting an agent for each cluster ...")
	for i, name := range d.names {
		if _, err := d.StartAgent(ctx, name, d.planes[i]); err != nil {
			return err
		}
	}
	if _, err := d.Run(ctx, append([]string{"wait", "cluster"}, d.names...)...); err != nil {
		return err
	}
	if err := d.show(ctx, "get", "clusters"); err != nil {
		return err
	}
	return d.show(ctx, "get", "addons")
}

// writeEnv writes the shell settings with which the user takes over.
func (d *demo) writeEnv(context.Context) error {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	bin := filepath.Join(d.Dir, "bin")
	errs := []error{os.Mkdir(bin, 0o700), os.Symlink(d.Program, filepath.Join(bin, "slipway"))}
	for i, name := range d.names {
		script := fmt.Sprintf("#!/bin/sh\nexec %s --kubeconfig %s \"$@\"\n", quote(filepath.Join(d.planes[i].Programs, "kubectl")), quote(d.planes[i].Kubeconfig))
		errs = append(errs, os.WriteFile(filepath.Join(bin, "kubectl-"+name), []byte(script), 0o700))
	}
	env := fmt.Sprintf("export PATH=%s:\"$PATH\"\nexport FLEET=%s\nexport %s\n", quote(bin), quote(d.fleet()), strings.Join(d.Env, " "))
	return errors.Join(append(errs, os.WriteFile(filepath.Join(d.Dir, "env"), []byte(env), 0o600))...)
}

func (d *demo) stop() {
	fmt.Println("\nStopping ...")
	d.Stop()
	var stops errgroup.Group
	for _, plane := range d.planes {
		if plane != nil {
			stops.Go(plane.Stop)
		}
	}
	if err := errors.Join(stops.Wait(), os.RemoveAll(d.Dir)); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
	}
}
