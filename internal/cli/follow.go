package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// rolloutFollower shows a rollout as it goes: redrawn on a terminal, and otherwise as a line for each change.
type rolloutFollower struct {
	server   *client.Client
	progress io.Writer
	// timeout is zero for none.
	timeout time.Duration

	// told holds the last line about each thing, and drawn counts the lines on the terminal.
	told  map[string]string
	drawn int
}

// until follows a rollout to its end, or to where it needs a person. If its policy undoes it, it follows that too.
func (f rolloutFollower) until(cmd *cobra.Command, id string) error {
	r, err := f.watch(cmd, id)
	if err != nil {
		return err
	}
	outcome := verdict(cmd, r)
	if r.State != v1.RolloutStateUndone {
		return outcome
	}
	if undo, err := f.watch(cmd, r.UndoneBy); err == nil && undo.State != v1.RolloutStateCompleted {
		fmt.Fprintf(cmd.ErrOrStderr(), "The undo has not completed: %s\n", problem.Printable(undo.Reason))
	}
	return exitFailed
}

func (f rolloutFollower) watch(cmd *cobra.Command, id string) (*v1.Rollout, error) {
	f.told = map[string]string{}
	started, doing := time.Now(), ""
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, time.Second) {
		asked := time.Now()
		r, err := f.server.Rollouts().Get(cmd.Context(), id)
		refusal, refused := errors.AsType[*v1.Error](err)
		switch {
		case refused && refusal.Status < http.StatusInternalServerError, err != nil && doing == "":
			return nil, err
		case err != nil: // The server may be restarting.
			f.drawn = 0
			f.tell("server", err.Error())
		default:
			doing = string(r.State) + ": " + r.Reason
			if f.show(r) {
				return r, nil
			}
		}
		if f.timeout > 0 && time.Since(started) > f.timeout {
			return nil, fmt.Errorf("rollout %s is not done after %s, and goes on; it is %s", id, f.timeout, problem.Printable(doing))
		}
		select {
		case <-time.After(max(pause, 4*time.Since(asked))): // A large rollout is costly to read.
		case <-cmd.Context().Done():
			return nil, fmt.Errorf("stopped watching; rollout %s goes on", id)
		}
	}
}

// show reports whether the rollout has come to rest.
func (f *rolloutFollower) show(r *v1.Rollout) bool {
	file, ok := f.progress.(*os.File)
	if ok && term.IsTerminal(int(file.Fd())) {
		f.draw(file, r)
	} else {
		for _, m := range r.Clusters {
			if m.Stage != v1.StagePending || m.Reason != "" {
				unit := v1.UnitName(m.Name, m.Addon)
				f.tell("cluster "+unit, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s: %s", m.Wave, unit, m.Stage, m.Reason), ": "))
			}
		}
		f.tell("rollout", fmt.Sprintf("rollout %s: %s: %s", r.ID, r.State, r.Reason))
	}
	return r.State != v1.RolloutStateProgressing && !r.RollsBack || len(awaitedTakeovers(r)) > 0
}

// awaitedTakeovers returns, by cluster, the plans that a rollout waits for, unless it waits for a released cluster for another reason too.
func awaitedTakeovers(r *v1.Rollout) map[string]string {
	plans := map[string]string{}
	for _, m := range r.Clusters {
		switch {
		case m.Stage != v1.StageReleased || r.State != v1.RolloutStateProgressing:
		case m.TakeoverPlan == "":
			return nil
		default:
			plans[m.Name] = m.TakeoverPlan
		}
	}
	return plans
}

func (f *rolloutFollower) tell(subject, line string) {
	if f.told[subject] != line {
		f.told[subject] = line
		fmt.Fprintln(f.progress, problem.Printable(line))
	}
}

// draw paints over the last picture. Lines are cut to the width, since one that wraps could not be counted.
func (f *rolloutFollower) draw(terminal *os.File, r *v1.Rollout) {
	width, height, err := term.GetSize(int(terminal.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	var picture, out bytes.Buffer
	printRollout(&picture, r, height-len(r.Waves)-12)
	if f.drawn > 0 {
		fmt.Fprintf(&out, "\x1b[%dA", f.drawn)
	}
	f.drawn = 0
	for line := range strings.Lines(picture.String()) {
		runes := []rune(strings.TrimSuffix(line, "\n"))
		fmt.Fprintf(&out, "%s\x1b[K\n", string(runes[:min(len(runes), width-1)]))
		f.drawn++
	}
	fmt.Fprint(terminal, out.String(), "\x1b[J")
}

// printRollout prints a rollout's waves, and at most so many of the clusters that there is something to say about.
func printRollout(w io.Writer, r *v1.Rollout, mostClusters int) {
	fmt.Fprintf(w, "Rollout %s%s  %s\n%s\n\n", r.ID, forAddon(" of add-on ", r.Addon), r.State, problem.Printable(r.Reason))
	waves := table{{"WAVE", "", "PASSED", "RELEASED", "FAILED", "LEFT OUT", "PENDING"}}
	for _, wave := range r.Waves {
		const width = 20
		s := wave.Stages
		passed, begun := width*s[v1.StagePassed]/wave.Clusters, width*(wave.Clusters-s[v1.StagePending])/wave.Clusters
		bar := strings.Repeat("█", passed) + strings.Repeat("▒", begun-passed) + strings.Repeat("·", width-begun)
		waves.add(wave.Name, bar, fmt.Sprintf("%d/%d", s[v1.StagePassed], wave.Clusters), s[v1.StageReleased],
			s[v1.StageFailed]+s[v1.StageExcused], s[v1.StageSkipped]+s[v1.StageDropped], s[v1.StagePending])
	}
	waves.print(w, "")
	notable := slices.DeleteFunc(slices.Clone(r.Clusters), func(m v1.RolloutMember) bool { return m.Reason == "" })
	worstFirst := []v1.RolloutStage{v1.StageFailed, v1.StageReleased, v1.StageExcused, v1.StageSkipped, v1.StagePending, v1.StageDropped}
	slices.SortStableFunc(notable, func(a, b v1.RolloutMember) int {
		return slices.Index(worstFirst, a.Stage) - slices.Index(worstFirst, b.Stage)
	})
	clusters := table{{"NAME", "WAVE", "STAGE", "BECAUSE"}}
	for i, m := range notable {
		if i >= max(mostClusters, 1) {
			clusters.add(fmt.Sprintf("… %d more", len(notable)-i))
			break
		}
		clusters.add(v1.UnitName(m.Name, m.Addon), m.Wave, m.Stage, m.Reason)
	}
	printSection(w, "Clusters", clusters)
}

// verdict says how a rollout stands and what to do next, and returns the exit status for that.
func verdict(cmd *cobra.Command, r *v1.Rollout) error {
	say := func(format string) {
		fmt.Fprintf(cmd.ErrOrStderr(), format+"\n", r.ID, problem.Printable(r.Reason), r.UndoneBy)
	}
	switch r.State {
	case v1.RolloutStateProgressing:
		plans := awaitedTakeovers(r)
		if len(plans) > 0 {
			say("Rollout %[1]s waits for takeovers, and goes on by itself once they are approved.")
			return askForTakeovers(cmd, plans)
		}
		return nil
	case v1.RolloutStateCompleted:
		fmt.Fprintf(cmd.OutOrStdout(), "Rollout %s is complete: %s.\n", r.ID, r.Reason)
		return nil
	case v1.RolloutStateWaiting:
		say("Rollout %[1]s: %[2]s. Release it with: slipway approve %[1]s")
		return exitWaiting
	case v1.RolloutStatePaused:
		say("Rollout %[1]s is %[2]s. Go on with: slipway rollout resume %[1]s")
		return exitWaiting
	case v1.RolloutStateHalted:
		if r.Undoes != "" {
			say("The undo %[1]s has not made every cluster healthy: %[2]s.")
			break
		}
		say("Rollout %[1]s has halted: %[2]s.\nGo back with: slipway rollout undo %[1]s\nOr fix the cause, then: slipway rollout resume %[1]s")
	case v1.RolloutStateUndone:
		say("Rollout %[1]s is undone by plan %[3]s: %[2]s.")
	default:
		say("Rollout %[1]s has ended: %[2]s.")
	}
	return exitFailed
}
