//go:build unix

package cli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// terminal is the user's side of one on which a command runs.
type terminal struct {
	*testing.T
	keys    io.Writer
	output  *bufio.Reader
	printed []byte
}

// onTerminal starts a command, with a terminal for each stream that it has not been given.
func onTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	t.Helper()
	file, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // The test's context has ended it.
		_ = file.Close()
	})
	return &terminal{T: t, keys: file, output: bufio.NewReader(file)}
}

func (term *terminal) await(pattern string) {
	term.Helper()
	for wanted := regexp.MustCompile(pattern); !wanted.Match(term.printed); {
		next, err := term.output.ReadByte()
		if err != nil {
			term.Fatalf("no %q in %q", pattern, term.printed)
		}
		term.printed = append(term.printed, next)
	}
}

// finalScreen returns what the user sees when the command has ended.
func (term *terminal) finalScreen() string {
	rest, _ := io.ReadAll(term.output) // A terminal ends with an error.
	var screen []string
	for line := range strings.SplitSeq(string(term.printed)+string(rest), "\n") {
		shown := ""
		for over := range strings.SplitSeq(line, "\r") {
			shown = over + shown[min(len(over), len(shown)):]
		}
		screen = append(screen, strings.TrimRight(shown, " "))
	}
	return strings.Join(screen, "\n")
}

// slowServer tells of progress if it is asked to, and then holds the plan back.
type slowServer struct{ finish, callerLeft chan struct{} }

func (s slowServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	plan, encoder := &v1.Plan{PlanSummary: v1.PlanSummary{Unchanged: 1000}}, json.NewEncoder(w)
	if !strings.Contains(r.Header.Get("Accept"), v1.PlanStreamType) {
		_ = encoder.Encode(plan)
		return
	}
	w.Header().Set("Content-Type", v1.PlanStreamType)
	_ = encoder.Encode(v1.PlanUpdate{Progress: &v1.Progress{Action: "Planned", Done: 120, Total: 1000, Noun: "cluster"}})
	_ = http.NewResponseController(w).Flush()
	select {
	case <-s.finish:
		_ = encoder.Encode(v1.PlanUpdate{Plan: plan})
	case <-r.Context().Done():
		close(s.callerLeft)
	}
}

func withSlowServer(t *testing.T, args ...string) (*exec.Cmd, slowServer) {
	slow := slowServer{make(chan struct{}), make(chan struct{})}
	server := httptest.NewServer(slow)
	t.Cleanup(server.Close)
	cmd := exec.CommandContext(t.Context(), "slipway", args...)
	cmd.Env = []string{"SLIPWAY_SERVER=" + server.URL, "SLIPWAY_TOKEN=token", "HOME=" + t.TempDir()}
	return cmd, slow
}

func TestTheServersProgressIsShownOnlyOnATerminalAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"plan", "--again", "abc"}, {"upgrade", "edge", "--to", "2", "--dry-run"}} {
		piped, _ := withSlowServer(t, args...)
		want, err := piped.CombinedOutput()
		if err != nil || len(want) == 0 {
			t.Fatalf("%v: got %q, %v", args, want, err)
		}

		cmd, server := withSlowServer(t, args...)
		term := onTerminal(t, cmd)
		term.await("Planned 120 of 1,000 clusters")
		close(server.finish)
		if got := term.finalScreen(); got != string(want) {
			t.Errorf("%v: the screen has %q, want %q", args, got, want)
		}
	}
}

func TestCtrlCEndsTheRequest(t *testing.T) {
	t.Parallel()
	cmd, server := withSlowServer(t, "plan", "--again", "abc")
	term := onTerminal(t, cmd)
	term.await("clusters")
	fmt.Fprint(term.keys, "\x03")
	<-server.callerLeft
	if got := term.finalScreen(); got != "slipway: interrupted\n" {
		t.Errorf("the screen has %q", got)
	}
}

func TestRenderShowsItsProgress(t *testing.T) {
	t.Parallel()
	const head = "---\n{apiVersion: slipway.dev/v1, "
	fleet := head + `kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: g,
		body: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: a}, data: {a: {{ repeat 10000 "x" }} }}'}]}}` + "\n"
	for i := range 200 {
		fleet += fmt.Sprintf(head+"kind: Cluster, metadata: {name: c%d}, spec: {template: {name: t, version: 1}}}\n", i)
	}
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(path, []byte(fleet), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "slipway", "render", "-f", path)
	stdout, err := cmd.StdoutPipe() // It cannot finish until this is read.
	if err != nil {
		t.Fatal(err)
	}
	term := onTerminal(t, cmd)
	term.await(`Rendered [1-9]\d* of 200 clusters`)
	objects, err := io.ReadAll(stdout)
	if got := term.finalScreen(); got != "" || err != nil || strings.Count(string(objects), "kind: ConfigMap") != 200 {
		t.Errorf("the screen has %q, and the output %d bytes: %v", got, len(objects), err)
	}
}
