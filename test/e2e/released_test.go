package e2e

import (
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/cli"
	"github.com/slipway-fleet/slipway/test/lab"
)

// released has a folder for each release, with what that stored and promised. Nothing in one is ever edited.
const released = "../released"

var recording = flag.String("record", "", "the name of a release, to write its folder in test/released")

// questions are those whose answers no release may lose.
var questions = []string{
	"get clusters -o json", "get templates -o json", "get catalogs -o json", "get profiles -o json", "get policies -o json", "get plans -o json",
	"get rollouts -o json", "get members -o json", "cluster history staging -o json", "cluster reveal dev metricsToken",
	"cluster state north", "cluster tasks north -o json", "audit --kind cluster --action create -o json",
}

// commandLines lists every command, and each with every flag and its type.
func commandLines(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	for _, alias := range cmd.Aliases {
		lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if lines = append(lines, cmd.CommandPath()+" --"+f.Name+" "+f.Value.Type()); f.Shorthand != "" {
			lines = append(lines, cmd.CommandPath()+" -"+f.Shorthand+" "+f.Value.Type())
		}
	})
	for _, inner := range cmd.Commands() {
		lines = append(lines, commandLines(inner)...)
	}
	return lines
}

// kept returns as much of an answer as an earlier one had: a release may add fields.
// A cluster's sync and its message follow the clock and a restore, so those are taken as they were.
func kept(earlier, now any) any {
	switch earlier := earlier.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			part := maps.Clone(earlier)
			for key, value := range earlier {
				if _, ofCluster := earlier["appliedRevision"]; !ofCluster || key != "sync" && key != "message" {
					part[key] = kept(value, now[key])
				}
			}
			return part
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(earlier) {
			for i := range now {
				now[i] = kept(earlier[i], now[i])
			}
		}
	}
	return now
}

func (s site) answer(question string) (answer any) {
	s.Helper()
	if text := s.slipway(strings.Fields(question)...); json.Unmarshal([]byte(text), &answer) != nil {
		return text
	}
	return answer
}

func (s site) copyFile(from, to string) {
	s.Helper()
	s.ok(errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, []byte(s.read(from)), 0o644)))
}

func TestWhatEachReleaseStoredAndPromisedStillHolds(t *testing.T) {
	if *recording != "" {
		record(t, filepath.Join(released, *recording))
	}
	t.Parallel()
	lists, _ := filepath.Glob(released + "/*/commands.txt")
	if len(lists) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, list := range lists {
		dir := filepath.Dir(list)
		t.Run(filepath.Base(dir)+" commands", func(t *testing.T) {
			now := commandLines(cli.Command())
			for line := range strings.Lines(site{T: t}.read(list)) {
				if line = strings.TrimSpace(line); !slices.Contains(now, line) {
					t.Errorf("%s is gone", line)
				}
			}
		})
		for _, from := range []string{"database", "backup", "backup into PostgreSQL"} {
			t.Run(filepath.Base(dir)+" "+from, func(t *testing.T) {
				parallel(t)
				reopen(t, dir, from)
			})
		}
	}
}

func reopen(t *testing.T, dir, from string) {
	s := newStoppedSite(t)
	storage := []string{"--data", filepath.Join(s.Dir, "data"), "--key-file", dir + "/encryption.key"}
	if strings.HasSuffix(from, "PostgreSQL") {
		storage = append(storage, "--database", lab.PostgresURL(t))
	}
	if from == "database" {
		s.copyFile(dir+"/slipway.db", filepath.Join(s.Dir, "data/slipway.db"))
	} else {
		s.slipway(append([]string{"restore", dir + "/slipway.backup"}, storage...)...)
		if beside, _ := filepath.Glob(dir + "/slipway.backup?*"); beside != nil {
			t.Errorf("reading the backup has left %v", beside)
		}
	}
	s.ok(s.Start(t.Context(), append(storage, "--keep-history", "876000h", "--check-every", "0")...))
	var answers map[string]any
	s.ok(json.Unmarshal([]byte(s.read(dir+"/answers.json")), &answers))
	for question, earlier := range answers {
		if diff := cmp.Diff(earlier, kept(earlier, s.answer(strings.ReplaceAll(question, "FLEET", dir+"/fleet")))); diff != "" {
			t.Errorf("slipway %s:\n%s", question, diff)
		}
	}
	s.contains(s.slipway("plan", "-f", dir+"/fleet"), ": 0 clusters to change", " 0 blocked")
	if from == "database" {
		s.contains(s.slipway("approve", s.openPlan("dev")), "cluster dev")
	}
}

// record writes a release's folder. It has the example fleet, with a change that is released and one that waits;
// a chart with a random password; and a state of OpenTofu's.
func record(t *testing.T, dir string) {
	c := newCloud(t, planes[0])
	c.ok(os.CopyFS(dir+"/fleet", os.DirFS("../../examples/fleet")))
	c.ok(os.CopyFS(dir+"/fleet/templates/board", os.DirFS("../../examples/charts/templates/board")))
	c.copyFile(c.file("board.yaml", "{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: board}, spec: {template: {name: board, version: 1}, kubernetesVersion: '1.34', values: {title: News}}}\n"), dir+"/fleet/clusters/board.yaml")
	c.slipway("apply", "--yes", "-f", dir+"/fleet")
	c.edit(dir+"/fleet/clusters/staging.yaml", "env: staging", "env: staging, site: oslo")
	c.slipway("apply", "--yes", "--emergency", "-m", "Label the site", "-f", dir+"/fleet")
	c.slipway("rollout", "abort", gjson.Get(c.slipway("get", "rollouts", "-o", "json"), "items.0.id").Str) // Else it would time out.
	c.exits(3, "apply", "--yes", "-f", c.file("dev.yaml", strings.Replace(c.read(dir+"/fleet/clusters/dev.yaml"), ", sandbox", "", 1)))
	c.slipway("apply", "--yes", "-f", c.templates, "-f", c.file("north.yaml", `{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: north},
		spec: {template: {name: managed, version: 1}, values: {cloud: ., password: made-up, kubeconfig: made-up}}}`))
	c.awaitMachines("north", "CreationFailed")
	c.slipway("member", "add", "operator", "--group", "shop-team")
	c.Server.Stop()

	data := filepath.Join(c.Dir, "data")
	db, err := sql.Open("sqlite", data+"/slipway.db")
	c.ok(err)
	_, err = db.ExecContext(t.Context(), `UPDATE plans SET expires_at = 4102444800000; VACUUM`) // The plan waits until 2100.
	c.ok(errors.Join(err, db.Close()))
	c.slipway("backup", dir+"/slipway.backup", "--data", data)
	c.copyFile(data+"/slipway.db", dir+"/slipway.db")
	c.copyFile(data+"/encryption.key", dir+"/encryption.key")
	c.copyFile("../../docs/openapi.json", dir+"/openapi.json")

	c.ok(c.Start(t.Context(), c.flags...))
	answers := map[string]any{"render -o json -f FLEET": c.answer("render -o json -f " + dir + "/fleet")}
	for _, question := range questions {
		answers[question] = c.answer(question)
	}
	text, err := json.MarshalIndent(answers, "", " ")
	c.ok(errors.Join(err, os.WriteFile(dir+"/answers.json", text, 0o644)))
	c.ok(os.WriteFile(dir+"/commands.txt", []byte(strings.Join(commandLines(cli.Command()), "\n")+"\n"), 0o644))
}
