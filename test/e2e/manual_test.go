package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/cli"
	"github.com/slipway-fleet/slipway/test/lab"
)

// The tutorial's sh blocks run as one script. The lines of a text block must come, in order, in what the block before it prints.
func TestTheTutorial(t *testing.T) {
	parallel(t, 0, 1)
	s := newStoppedSite(t)
	for i, name := range []string{"dev", "prod"} {
		s.copyFile(planes[i].Kubeconfig, filepath.Join(s.Dir, name+".kubeconfig"))
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	s.ok(err)
	s.ok(free.Close())
	page := strings.NewReplacer("127.0.0.1:8420", free.Addr().String(), "shop", "tutorial", "slipway init fleet", "slipway init fleet && sed -i.old s/shop/tutorial/ fleet/clusters/dev.yaml").
		Replace(s.read("../../docs/tutorial.md")) // Other tests have the namespace shop.
	var script string
	var wanted []string
	for i, block := range regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			script, wanted = fmt.Sprintf("%secho block %d\n%s", script, i, block[2]), append(wanted, fmt.Sprint("block ", i))
		} else {
			wanted = append(wanted, strings.Split(strings.ReplaceAll(block[2], "…\n", ""), "\n")...)
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", "exec > tutorial.log 2>&1\n"+script+"wait")
	shell.Dir, shell.SysProcAttr = s.Dir, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = []string{"HOME=" + s.Dir, "PATH=" + strings.Join([]string{filepath.Dir(program), planes[0].Programs, os.Getenv("PATH")}, ":")}
	s.ok(shell.Start())
	if err := shell.Wait(); err != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // It may have started nothing yet.
		t.Fatal(err)
	}
	printed := s.read(filepath.Join(s.Dir, "tutorial.log"))
	for _, line := range wanted {
		_, printed, _ = strings.Cut(s.contains(printed, line), line)
	}
}

func TestEveryExampleIsFreeOfErrors(t *testing.T) {
	parallel(t)
	s, flux := newStoppedSite(t), t.TempDir()
	s.ok(os.CopyFS(flux, lab.FakeFluxFolder("v2.4.0", "v2.7.0")))
	// These hold more than a fleet folder. Other tests give the rest to kubectl, and check the workflow.
	within := map[string][]string{"ci": nil, "kubectl": nil, "platform": {"/fleet"}}
	examples, err := os.ReadDir("../../examples")
	s.ok(err)
	for _, example := range examples {
		folders, special := within[example.Name()]
		if !special {
			folders = []string{""}
		}
		for _, folder := range folders {
			s.contains(s.exits(0, "lint", "--flux-manifests", flux, "-f", "../../examples/"+example.Name()+folder), "No errors")
		}
	}
}

func TestTheCommandsOfTheManualAndTheWorkflowExist(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	calls, flags := regexp.MustCompile(`(?m)^(?:\$ | *)slipway ([a-z][^#|>\n]*)`), regexp.MustCompile(` (--[a-z][a-z-]*)`)
	root, count := cli.Command(), 0
	root.InitDefaultCompletionCmd()
	for _, page := range append(pages, "../../examples/ci/fleet.yaml") {
		for _, call := range calls.FindAllStringSubmatch(site{T: t}.read(page), -1) {
			cmd, _, err := root.Find(strings.Fields(call[1]))
			if count++; err != nil {
				t.Errorf("%s: %v", page, err)
			}
			for _, flag := range flags.FindAllStringSubmatch(call[1], -1) {
				if cmd.Flag(flag[1][2:]) == nil {
					t.Errorf("%s: %s has no %s", page, cmd.CommandPath(), flag[1])
				}
			}
		}
	}
	if count == 0 {
		t.Error("no command was found")
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	s := site{T: t}
	pages, _ := filepath.Glob("../../docs/*.md")
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, "../../README.md") {
		for _, match := range link.FindAllStringSubmatch(s.read(page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" && !strings.Contains(strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(s.read(target)), ""), " ", "-"), "#-"+match[2]+"\n") {
				t.Errorf("%s: %s has no heading %s", page, target, match[2])
			}
		}
	}
}
