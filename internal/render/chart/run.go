package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmengine "helm.sh/helm/v4/pkg/engine"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// run is one pass of Helm's engine over a chart.
type run struct {
	chart  *Chart
	in     Input
	limits engine.Render
	meter  *engine.Meter
	// trial is true for a pass that is only compared with the real one. It checks and stores nothing.
	trial bool
	// programs are keyed by Helm's names for their files.
	programs map[string]*program

	// file is the one that is being rendered, depth that of calls in it, and site what its current action is for.
	file, site string
	depth      int
	// origins holds, by file, the author's line for each printed one.
	origins map[string][]int32
	// draws counts the draws at each place.
	draws map[string]int
	// drawsInItem does the same for the current item of a range. lastTurns holds the highest Turn of each place.
	drawsInItem, lastTurns map[string]int
	calls                  []call
	// sources are the files and texts that are running, the innermost last.
	sources []source
	// ranges counts the running range loops. shifted is true if the current draw is to differ from the real one.
	ranges  int
	shifted bool
	// evaluated counts the actions in the texts that tpl was given.
	evaluated int
	// exceeded is the limit that has stopped the pass.
	exceeded error
	// held are the arguments that wait for their calls, and printedNodes counts the keys and values of the output.
	held         []reflect.Value
	printedNodes int

	objects  []Object
	problems v1.Problems
}

func (c *Chart) run(in Input, trial bool) *run {
	r := &run{
		chart: c, in: in, trial: trial, limits: engine.Render{Cancel: in.Cancel, Lease: in.Lease},
		programs: map[string]*program{}, origins: map[string][]int32{}, draws: map[string]int{},
		drawsInItem: map[string]int{}, lastTurns: map[string]int{},
	}
	r.meter = r.limits.Meter()
	chosen, context := r.choose()
	if r.problems != nil {
		return r
	}
	r.index(chosen)
	printed, err := r.execute(chosen, context)
	if err != nil {
		r.problems = v1.Problems{r.explain(err.Error())}
		return r
	}
	r.read(chosen, printed)
	return r
}

func (r *run) execute(chosen *helm.Chart, root common.Values) (map[string]string, error) {
	return helmengine.Engine{CustomTemplateFuncs: r.functions()}.RenderWithContext(context.Background(), chosen, root)
}

// choose returns the chart with the subcharts that the values switch on, and what its templates get as their root.
func (r *run) choose() (*helm.Chart, common.Values) {
	refuse := func(err error) (*helm.Chart, common.Values) {
		r.problems.Add(r.chart.position(r.chart.Name+"/Chart.yaml"), "chart", "%v", err)
		return nil, nil
	}
	capabilities, err := capabilitiesOf(r.in.Kubernetes, r.in.APIVersions)
	if err != nil {
		return refuse(err)
	}
	chosen := editable(r.chart.helm)
	wanted := chosen.Metadata.KubeVersion
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return refuse(fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, r.in.Kubernetes))
	}
	values := map[string]any{}
	// Every number is a float64, as in Helm.
	if err := json.Unmarshal(r.in.Values.AppendJSON(nil), &values); err != nil {
		return refuse(err)
	}
	if err := chartutil.ProcessDependencies(chosen, values); err != nil {
		return refuse(err)
	}
	release := common.ReleaseOptions{Name: r.in.Release, Namespace: r.in.Namespace, Revision: 1, IsInstall: true}
	const skipSchema = true // Helm's check would follow $ref to files and URLs.
	root, err := util.ToRenderValuesWithSchemaValidation(chosen, values, release, capabilities, skipSchema)
	if err != nil {
		return refuse(err)
	}
	if !r.trial {
		merged, _ := root["Values"].(common.Values)
		r.checkValues(chosen, merged, nil)
	}
	return chosen, root
}

func (r *run) index(part *helm.Chart) {
	for _, file := range part.Templates {
		r.programs[path.Join(part.ChartFullPath(), file.Name)] = r.chart.programs[file]
	}
	for _, sub := range part.Dependencies() {
		r.index(sub)
	}
}

// check returns an error of the meter, and records the first one, because Helm would bury its message.
func (r *run) check(err error) error {
	r.exceeded = cmp.Or(r.exceeded, err)
	return err
}

// affordCopy counts a traversal of value, and fails if a copy that is factor times as large would not fit.
func (r *run) affordCopy(value reflect.Value, factor float64) error {
	size, err := r.meter.Read(value)
	if err != nil {
		return r.check(err)
	}
	return r.check(r.meter.Afford(factor * float64(size)))
}

var (
	syntaxPlace = regexp.MustCompile(`^template: \n:\d+: `)
	// helmPlace finds files and lines in Helm's errors, and helmCause what is left after the last of them.
	helmPlace = regexp.MustCompile(`([^\s()]+/templates/[^:\n]+):(\d+)`)
	helmCause = regexp.MustCompile(`(?s)^(?:\w+ error at \(.*?\): |.*cannot parse template .*gotpl:\d+: |.*executing ".*?" at <.*?>:\s+(?:error calling _\w+: )?)(.*)`)
)

// explain turns an error of Helm's into its cause, at the innermost line that it names.
func (r *run) explain(message string) v1.Problem {
	at := r.chart.position(r.chart.Name)
	for _, place := range helmPlace.FindAllStringSubmatch(message, -1) {
		line, _ := strconv.Atoi(place[2])
		p, known := r.programs[place[1]]
		switch {
		case p != nil && line >= 1 && line <= len(p.lines):
			at = v1.Position{File: p.file, Line: p.lines[line-1]}
		case known:
			at = v1.Position{File: r.chart.position(place[1]).File, Line: line}
		}
	}
	if r.exceeded != nil {
		message = r.exceeded.Error()
	} else if cause := helmCause.FindStringSubmatch(message); cause != nil {
		message = cause[1]
	}
	const longest = 2000
	return v1.NewProblem(at, "chart", "%.*s", longest, strings.Join(strings.Fields(message), " "))
}

// withValues returns the input with other values.
func (in Input) withValues(values *v1.Node) Input {
	in.Values = values
	return in
}
