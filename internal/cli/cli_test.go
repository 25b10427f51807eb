package cli_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway-fleet/slipway/internal/cli"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"slipway": func() { os.Exit(cli.Main()) }})
}

// TestScripts runs the commands as a user would. Besides testscript's own, a script has:
//
//	serve FLAG...        start a server, and point later commands at it
//	exits N COMMAND...   run a command that must end with this status
//	remember VAR REGEXP  set a variable to the first group in the last standard output
//	charts ...           see charts
//	expand FILE...       replace the variables in files
func TestScripts(t *testing.T) {
	examples, _ := filepath.Abs("../../examples/fleet")
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLE", examples)
			env.Setenv("FLUX", filepath.Join(env.WorkDir, ".flux"))
			return os.CopyFS(env.Getenv("FLUX"), lab.FakeFluxFolder("v2.4.0", "v2.4.1", "v2.7.0"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": serve, "exits": exits, "remember": remember, "charts": charts, "expand": expand, "encrypt": encrypt,
		},
	})
}

func serve(ts *testscript.TestScript, _ bool, flags []string) {
	program, err := exec.LookPath("slipway")
	ts.Check(err)
	server := &lab.Installation{Program: program, Dir: ts.Getenv("WORK")}
	ts.Defer(server.Stop)
	ts.Check(server.Start(context.Background(), flags...))
	for _, setting := range server.Env {
		name, value, _ := strings.Cut(setting, "=")
		ts.Setenv(name, value)
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	failure, failed := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
	if !failed || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", failure, args[0])
	}
}

func remember(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
