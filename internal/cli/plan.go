package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

// planOptions is the flags of the plan command.
type planOptions struct {
	*files
	v1.StartOptions
	explain.Options
	from                    []string
	selector, again         string
	upgrade, live, exitCode bool
	liveTimeout             time.Duration
	// open is set once the plan is made.
	open opener
}

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan (-f PATH | --again ID)",
		Short: "Show what applying documents would do to every cluster",
		Long: `Show what applying documents would do to every cluster. Secrets are shown only as changed.

A plan made on the server changes and reserves nothing, and can be started later with apply --plan.
With --from there is no server: that folder stands for the stored state.

Publishing a version moves no cluster. Files that hold a new version and no cluster or add-on are a draft:
the clusters that could not move to it are listed as blocked. --upgrade moves them all, and shows the result.`,
		Example: `  slipway plan -f fleet --source git --prune -o markdown
  slipway plan -f fleet --from ../main/fleet --exit-code
  slipway plan -f fleet --from ../main/fleet --cluster dev --object 'ClusterRole/*'
  slipway plan -f templates/edge/v3 --upgrade -l env=dev --live`,
		Args: arguments(0, 0),
	}
	p := planOptions{files: addFiles(cmd).withCRDs(cmd).withSet(cmd).withSource(cmd)}
	format := addFormat(cmd, "text", "json", "markdown")
	connection := addConnection(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&p.from, "from", nil, "plan offline, against the documents in this file or folder")
	flags.BoolVar(&p.exitCode, "exit-code", false, "exit with 2 if anything changes")
	flags.BoolVar(&p.SkipBlocked, "skip-blocked", false, "store the plan even if some clusters are blocked")
	flags.BoolVar(&p.upgrade, "upgrade", false, "also move each template's clusters to its newest version in the files")
	flags.StringVarP(&p.selector, "selector", "l", "", "with --upgrade, only the clusters with these labels")
	flags.BoolVar(&p.live, "live", false, "have the agents try the change in a server-side dry run, as kubectl diff does")
	flags.DurationVar(&p.liveTimeout, "timeout", time.Minute, "how long --live waits for the agents")
	flags.StringVar(&p.again, "again", "", "plan the request of this plan again, as when it has gone stale")
	addMessage(cmd, &p.StartOptions)
	addReplace(cmd, &p.StartOptions)
	addPolicy(cmd, &p.StartOptions)
	addFull(cmd, &p.Options)
	objects := addOpening(cmd)
	for _, withServer := range []string{"live", "source", "prune", "overwrite", "policy", "emergency", "replace"} {
		cmd.MarkFlagsMutuallyExclusive("from", withServer)
		cmd.MarkFlagsMutuallyExclusive("again", withServer)
	}
	for _, shaping := range []string{"filename", "from", "upgrade", "message", "skip-blocked"} {
		cmd.MarkFlagsMutuallyExclusive("again", shaping)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := p.make(cmd, connection)
		if err != nil {
			return err
		}
		if objects.asked() {
			err = objects.print(cmd, format, &result.PlanSummary, p.open)
		} else {
			err = printPlan(cmd.OutOrStdout(), format, result, p.Options)
		}
		if err != nil {
			return err
		}
		if err := concludePlan(cmd, result); err != nil || !p.exitCode || !slices.ContainsFunc(result.Split(), changesAnything) {
			return err
		}
		return exitChanges
	}
	return cmd
}

func changesAnything(p *v1.Plan) bool { return !p.Empty() || p.Live != nil && len(p.Live.Groups) > 0 }

func printPlan(w io.Writer, f *format, p *v1.Plan, options explain.Options) error {
	if p.Review == nil {
		plan.AddReview(p)
	}
	write := map[string]func(*v1.Plan, explain.Options) string{"text": explain.Text, "markdown": explain.Markdown}[f.value]
	return f.print(w, p, func() { fmt.Fprint(w, write(p, options)) })
}

// concludePlan fails if the plan has a cluster that is blocked, or that has refused the dry run.
func concludePlan(cmd *cobra.Command, p *v1.Plan) error {
	refused := slices.ContainsFunc(p.Split(), func(each *v1.Plan) bool { return each.Live != nil && len(each.Live.Refused) > 0 })
	if p.State == v1.PlanProposed && !refused {
		fmt.Fprintln(cmd.ErrOrStderr(), "Start exactly this plan with: slipway apply --plan", p.ID)
	}
	problems := append(p.Errors(), p.Warnings...)
	for _, each := range p.Split() {
		if each.Live != nil {
			problems.Merge(v1.BlockedErrors(each.Live.Refused))
		}
		if each.NotStarted != "" {
			problems.Add(v1.Position{}, "", "%s cannot start: %s", planName(each), each.NotStarted)
		}
	}
	return conclude(cmd, problems)
}

func (p *planOptions) make(cmd *cobra.Command, connection *connection) (result *v1.Plan, err error) {
	var namesClusters bool
	switch {
	case p.selector != "" && !p.upgrade:
		err = errors.New("--selector chooses the clusters for --upgrade")
	case len(p.from) > 0:
		result, namesClusters, err = p.offline(cmd)
	default:
		result, namesClusters, err = p.withServer(cmd, connection)
	}
	if err != nil || namesClusters || p.upgrade {
		return result, err
	}
	plans := result.Split()
	for _, each := range plans {
		blockByDrafts(each)
	}
	return joinPlans(plans), nil
}

// blockByDrafts lists as blocked the clusters that could not move to a new version.
func blockByDrafts(p *v1.Plan) {
	for i := range p.Breaking {
		breaking := &p.Breaking[i]
		for _, blocked := range breaking.WouldBlock {
			blocked.Errors = blocked.Errors.In("on " + breaking.Template)
			p.Blocked = append(slices.Clip(p.Blocked), blocked)
		}
		breaking.WouldBlock = nil
	}
}

func (p *planOptions) offline(cmd *cobra.Command) (_ *v1.Plan, namesClusters bool, _ error) {
	o, err := p.files.offline(cmd)
	if err != nil {
		return nil, false, err
	}
	old, problems := readSet(cmd, pinNone, p.from, p.excludedPaths(cmd)...)
	o.problems.Merge(problems)
	if o.problems.Failed() {
		return nil, false, o.problems
	}
	selector, err := labels.Parse(p.selector)
	if err != nil {
		return nil, false, fmt.Errorf("invalid selector: %w", err)
	}
	var upgrades []plan.Upgrade
	if p.upgrade {
		upgrades = plan.Drafts(o.set, selector)
	}
	namesClusters = len(o.set.Clusters)+len(o.set.Addons) > 0
	defer showProgress(cmd)()
	result, err := plan.Offline(cmd.Context(), old, o.set, o.env, upgrades...)
	if err != nil {
		return nil, false, err
	}
	p.open = func(query plan.ObjectQuery) (*v1.PlanObjects, error) { return result.OpenOffline(cmd.Context(), query) }
	return showOffline(result), namesClusters, nil
}

// showOffline returns a plan with those of its add-ons, as a server would: without the ones that have nothing to do.
func showOffline(result *plan.Plan) *v1.Plan {
	var plans []*v1.Plan
	var warnings v1.Problems
	for _, each := range result.All() {
		warnings.Merge(each.Warnings)
		if !each.Idle() {
			plans = append(plans, &v1.Plan{PlanSummary: each.PlanSummary, Intent: v1.Intent{Addon: each.Addon}})
		}
	}
	if plans == nil {
		plans = []*v1.Plan{{PlanSummary: result.PlanSummary}}
	}
	for _, each := range plans {
		plan.AddReview(each)
	}
	plans[0].Warnings = warnings
	return joinPlans(plans)
}

// joinPlans is the reverse of Split.
func joinPlans(plans []*v1.Plan) *v1.Plan {
	for _, other := range plans[1:] {
		plans[0].AddAddonPlan(other)
	}
	return plans[0]
}

func (p *planOptions) withServer(cmd *cobra.Command, connection *connection) (_ *v1.Plan, namesClusters bool, _ error) {
	if len(p.excludedPaths(cmd))+len(p.set) > 0 {
		return nil, false, errors.New("--crds, --flux-manifests and --set are for planning offline, with --from")
	}
	server, err := connection.open()
	if err != nil {
		return nil, false, err
	}
	if p.again != "" {
		result, err := replan(cmd, server, p.again)
		if err != nil {
			return nil, false, err
		}
		p.open = openOnServer(cmd, server, result)
		return result, true, nil
	}
	change, err := p.change(cmd, server)
	if err != nil {
		return nil, false, err
	}
	change.StartOptions = p.StartOptions
	if p.upgrade {
		change.Upgrade = &v1.Upgrade{Selector: p.selector}
	}
	if p.live {
		change.Live = max(1, int(math.Ceil(p.liveTimeout.Seconds())))
	}
	result, err := propose(cmd, server, change)
	if err != nil {
		return nil, false, err
	}
	p.open = openOnServer(cmd, server, result)
	return result, slices.ContainsFunc(change.Documents, isKind("Cluster", "Addon")), nil
}
