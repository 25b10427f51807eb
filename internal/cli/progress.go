package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/progress"
)

const (
	// progressDelay keeps the line away from commands that are quick.
	progressDelay    = 500 * time.Millisecond
	progressInterval = 100 * time.Millisecond
)

// showProgress counts the work that is done in the command's context on a line of standard error, if that is a terminal.
// The line gives way to whatever the command prints there, and is gone when stop returns.
func showProgress(cmd *cobra.Command) (stop func()) {
	ctx, stdout, stderr := cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if !isTerminal(stderr) {
		return func() {}
	}
	line := &statusLine{terminal: stderr}
	metered, meter := progress.WithMeter(ctx)
	cmd.SetContext(metered)
	cmd.SetErr(aboveLine{line, stderr})
	if isTerminal(stdout) {
		cmd.SetOut(aboveLine{line, stdout})
	}

	showing, cancel := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() { line.follow(showing, meter) })
	return func() {
		cancel()
		drawing.Wait()
		cmd.SetContext(ctx)
		cmd.SetOut(stdout)
		cmd.SetErr(stderr)
	}
}

// plansWithProgress is showProgress for a plan that the server makes.
func plansWithProgress(cmd *cobra.Command, server *client.Client) (_ client.PlansClient, stop func()) {
	if !isTerminal(cmd.ErrOrStderr()) {
		return server.Plans(), func() {}
	}
	stop = showProgress(cmd)
	return server.Plans().WithProgress(progress.MeterOf(cmd.Context()).Set), stop
}

func propose(cmd *cobra.Command, server *client.Client, change v1.Change) (*v1.Plan, error) {
	plans, stop := plansWithProgress(cmd, server)
	defer stop()
	return plans.Propose(cmd.Context(), change)
}

func replan(cmd *cobra.Command, server *client.Client, id string) (*v1.Plan, error) {
	plans, stop := plansWithProgress(cmd, server)
	defer stop()
	return plans.Replan(cmd.Context(), id)
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func progressText(count v1.Progress) string {
	noun := count.Noun
	if count.Total != 1 {
		noun = problem.Plural(noun)
	}
	text := message.NewPrinter(language.English).Sprintf("%s %d of %d %s", count.Action, count.Done, count.Total, noun)
	return problem.Printable(text)
}

// statusLine is the last line of a terminal. It needs no escape codes.
type statusLine struct {
	terminal io.Writer

	mutex sync.Mutex
	shown string
	// occupied tells that other output has left the cursor within a line.
	occupied bool
}

// follow shows a meter's count until the context ends.
func (l *statusLine) follow(ctx context.Context, meter *progress.Meter) {
	defer l.show("")
	for wait := progressDelay; ; wait = progressInterval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if count, started := meter.Read(); started {
			l.show(progressText(count))
		}
	}
}

func (l *statusLine) show(text string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.replace(text)
}

// replace needs the mutex.
func (l *statusLine) replace(text string) {
	if l.occupied || text == l.shown {
		return
	}
	const echoedInterrupt = len("^C")
	blank := strings.Repeat(" ", len(l.shown)+echoedInterrupt)
	fmt.Fprint(l.terminal, "\r"+blank+"\r"+text)
	l.shown = text
}

// aboveLine is other output to the terminal of a statusLine.
type aboveLine struct {
	line *statusLine
	out  io.Writer
}

func (a aboveLine) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	a.line.mutex.Lock()
	defer a.line.mutex.Unlock()
	a.line.replace("")
	a.line.occupied = !bytes.HasSuffix(text, []byte("\n"))
	return a.out.Write(text)
}
