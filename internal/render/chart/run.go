package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"text/template"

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
	// trial tells that the pass is only to be compared with the real one, so it checks and stores nothing.
	trial bool
	// programs are by Helm's names for their files.
	programs map[string]*program

	// file is the one that is being rendered, depth that of calls in it, and site what its current action is for.
	file, site string
	depth      int
	// origins holds, by file, the author's line for each printed one.
	origins map[string][]int32
	// draws counts them by their place.
	draws map[string]int
	// drawsInItem does so for the current item of a range, and lastTurns holds the newest turn that each has given out.
	drawsInItem, lastTurns map[string]int
	calls                  []call
	// sources are the files and texts that are running, the innermost last.
	sources []source
	// ranges counts those that are running, and shifted tells that the current draw is to differ from the real one.
	ranges  int
	shifted bool
	// evaluated counts the actions in the texts that tpl was given.
	evaluated int
	// passed is the limit that has stopped the pass.
	passed error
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
	if printed, err := r.execute(chosen, context); err != nil {
		r.problems = v1.Problems{r.explain(err.Error())}
	} else {
		r.read(chosen, printed)
	}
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
	chosen, values := editable(r.chart.helm), map[string]any{}
	if wanted := chosen.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return refuse(fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, r.in.Kubernetes))
	}
	if err := json.Unmarshal(r.in.Values.AppendJSON(nil), &values); err != nil { // Every number is a float64, as in Helm.
		return refuse(err)
	}
	if err := chartutil.ProcessDependencies(chosen, values); err != nil {
		return refuse(err)
	}
	release := common.ReleaseOptions{Name: r.in.Release, Namespace: r.in.Namespace, Revision: 1, IsInstall: true}
	root, err := util.ToRenderValuesWithSchemaValidation(chosen, values, release, capabilities, true) // Helm's check would follow $ref to files and URLs.
	if err != nil {
		return refuse(err)
	}
	if merged, _ := root["Values"].(common.Values); !r.trial {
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

// check notes a limit, whose message Helm would bury.
func (r *run) check(err error) error {
	r.passed = cmp.Or(r.passed, err)
	return err
}

// probes are the functions that instrument has put in. Those that take a reflect.Value hand on exactly what they got.
func (r *run) probes() template.FuncMap {
	return template.FuncMap{
		"_enter": r.enter,
		"_leave": r.leave,
		"_source": func(digest string) string {
			r.sources = append(r.sources, source{position{place: digest}, r.depth})
			return ""
		},
		"_step":  func(nodes int) (string, error) { return "", r.check(r.meter.Step(nodes, r.depth)) },
		"_range": func(more int) string { r.ranges += more; clear(r.drawsInItem); return "" },
		"_site": func(site string) string {
			if r.depth == 1 {
				r.site = site
			}
			return ""
		},
		"_made": func(value reflect.Value) (reflect.Value, error) { return value, r.check(r.meter.Made(value)) },
		"_read": func(value reflect.Value) (reflect.Value, error) {
			size, err := r.meter.Read(value)
			return value, r.check(cmp.Or(err, r.meter.Afford(2*float64(size)))) // The function may copy it.
		},
		"_text":  func(line int, text string) (string, error) { return text, r.printed(text, line, 1) },
		"_print": r.print,
		"_tpl":   r.tpl,
	}
}

func (r *run) enter(root any) string {
	if r.depth++; r.depth == 1 {
		context, _ := root.(common.Values)
		about, _ := context["Template"].(common.Values)
		r.file, _ = about["Name"].(string)
		r.origins[r.file], r.site = []int32{0}, ""
	}
	return ""
}

func (r *run) leave() string {
	if last := len(r.sources) - 1; last >= 0 && r.sources[last].depth == r.depth {
		r.sources = r.sources[:last]
	}
	r.depth--
	return ""
}

func (r *run) print(line int, value reflect.Value) (reflect.Value, error) {
	if value.Kind() == reflect.String {
		return value, r.printed(value.String(), line, 0)
	}
	if _, err := r.meter.Read(value); err != nil {
		return value, r.check(err)
	}
	return value, r.printed(fmt.Sprint(value), line, 0)
}

// printed counts output, and notes where its lines were written: from a line on, so many further for each.
func (r *run) printed(text string, line, advance int) error {
	if err := cmp.Or(r.meter.Made(reflect.ValueOf(text)), r.meter.Spend(strings.Count(text, "\n"))); err != nil || r.depth > 1 {
		return r.check(err)
	}
	origins := r.origins[r.file]
	for part := range strings.Lines(text) {
		if last := &origins[len(origins)-1]; *last == 0 && strings.TrimSpace(part) != "" {
			*last = int32(line)
		}
		if strings.HasSuffix(part, "\n") {
			origins, line = append(origins, 0), line+advance
		}
	}
	r.origins[r.file] = origins
	return nil
}

// tpl meters a text before Helm's function of that name runs it, for which that copies every template's entry.
func (r *run) tpl(text string) (string, error) {
	r.evaluated += strings.Count(text, "{{")
	if err := r.meter.Spend(500 + 5*len(r.programs) + len(text) + operationsPerValue*countWords(text)); err != nil {
		return "", r.check(err)
	}
	p, err := instrument(text)
	if _, invalid := errors.AsType[syntaxError](err); invalid {
		return "", fmt.Errorf("tpl is given an invalid template: %s", syntaxPlace.ReplaceAllString(err.Error(), ""))
	} else if err != nil {
		return "", err
	}
	return p.text, nil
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
		switch p, known := r.programs[place[1]]; {
		case p != nil && line >= 1 && line <= len(p.lines):
			at = v1.Position{File: p.file, Line: p.lines[line-1]}
		case known:
			at = v1.Position{File: r.chart.position(place[1]).File, Line: line}
		}
	}
	if r.passed != nil {
		message = r.passed.Error()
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
