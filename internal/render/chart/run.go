package chart

import (
	"cmp"
	"reflect"
	"slices"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// run is one pass over a chart's templates.
type run struct {
	chart  *Chart
	in     Input
	limits engine.Render
	meter  *engine.Meter
	// trial is true for a pass that is only compared with the real one. It checks and stores nothing.
	trial bool
	// executor has the pass's functions.
	executor  *template.Template
	templates definitions
	shared    sharedState

	// file is the one that is being rendered, depth that of calls in it, and site what its current action is for.
	file, site string
	depth      int
	// effects are those of that file, and origins holds the author's line for each line that it has printed.
	effects effects
	origins []int32
	// draws counts the draws at each place.
	draws map[string]int
	// drawsInItem does the same for the current item of a range. lastTurns holds the highest Turn of each place.
	drawsInItem, lastTurns map[string]int
	calls                  []call
	// issuers holds the CA of each certificate that one has signed, both in PEM.
	issuers map[string]string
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

	asked    Questions
	objects  []Object
	problems v1.Problems
}

func (c *Chart) run(in Input, trial bool) *run {
	l, texts := c.layoutOf(in)
	recorded := l.recorded.Load()
	r := c.newRun(in, trial)
	r.pass(l, texts, recorded)
	if r.exceeded != nil && recorded != nil { // Only a whole pass tells at which line.
		r = c.newRun(in, trial)
		r.pass(l, texts, nil)
	}
	return r
}

func (c *Chart) newRun(in Input, trial bool) *run {
	r := &run{
		chart: c, in: in, trial: trial, limits: engine.Render{Cancel: in.Cancel, Lease: in.Lease},
		draws: map[string]int{}, drawsInItem: map[string]int{}, lastTurns: map[string]int{},
		issuers: map[string]string{}, asked: Questions{Lookups: sets.New[v1.Lookup]()},
	}
	r.meter = r.limits.Meter()
	return r
}

// pass runs the files that a recording does not answer for. Without one it runs all, and leaves the layout its own.
func (r *run) pass(l *layout, texts []string, recorded *recording) {
	if r.problems = slices.Clone(l.problem); r.problems != nil {
		return
	}
	fill := copier{texts: texts, copies: map[uintptr]map[string]any{}, addresses: map[uintptr]bool{}}
	contexts := make([]common.Values, len(l.contexts))
	for i, context := range l.contexts {
		contexts[i] = fill.copyMap(context)
	}
	if !r.trial {
		values, _ := contexts[len(contexts)-1]["Values"].(common.Values)
		r.checkValues(l.chosen, values, nil)
	}
	if r.problems == nil {
		r.problems = slices.Clone(l.invalid)
	}
	if r.problems != nil {
		return
	}

	r.executor = template.New("").Option("missingkey=zero").Funcs(r.functions())
	r.templates, r.shared = l.templates, sharedState{addresses: fill.addresses}
	made := &recording{texts: texts}
	if recorded == nil {
		r.effects.watched = sets.New(texts...)
	} else {
		made.crds = recorded.crds
	}
	var err error
	if made.files, err = r.runFiles(l.files, contexts, newReplay(recorded, texts)); err != nil {
		r.problems = v1.Problems{r.explain(err)}
		return
	}
	r.readObjects(l, made)
	if recorded == nil && r.problems == nil && l.recorded.CompareAndSwap(nil, made) {
		r.chart.layouts.Grow(sizeOf(r.objects) + r.printedNodes*bytesPerNode)
	}
}

func (r *run) runFiles(files []*templateFile, contexts []common.Values, replay replay) ([]*fileOutput, error) {
	outputs := make([]*fileOutput, len(files))
	for i, file := range files {
		about := common.Values{"Name": file.name, "BasePath": file.folder}
		contexts[file.context]["Template"] = about
		r.shared.addresses[reflect.ValueOf(about).Pointer()] = true
		var err error
		if outputs[i] = replay.output(i); outputs[i] != nil {
			r.evaluated += outputs[i].evaluated
			err = r.check(r.meter.Add(outputs[i].usage))
		} else {
			outputs[i], err = r.runFile(file, contexts[file.context])
			replay.ran(i, outputs[i])
		}
		r.asked.add(outputs[i].apiQuestions)
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

func (r *run) runFile(file *templateFile, context common.Values) (*fileOutput, error) {
	usage, evaluated := r.meter.Usage(), r.evaluated
	r.file, r.site, r.origins = file.name, "", []int32{0}
	r.effects = effects{watched: r.effects.watched, read: sets.New[string]()}
	text, err := r.print(file.name, r.templates[file.name], context)
	return &fileOutput{
		effects: r.effects, text: text, origins: r.origins,
		usage: r.meter.Usage().Since(usage), bytes: len(text), evaluated: r.evaluated - evaluated,
	}, err
}

// check returns an error of the meter, and records the first one, because text/template would bury its message.
func (r *run) check(err error) error {
	r.exceeded = cmp.Or(r.exceeded, err)
	return err
}

// affordCopy counts a traversal of value, and fails if a copy that is factor times as large would not fit.
func (r *run) affordCopy(value reflect.Value, factor float64) error {
	size, err := r.read(value)
	if err != nil {
		return err
	}
	return r.check(r.meter.Afford(factor * float64(size)))
}

// withValues returns the input with other values.
func (in Input) withValues(values *v1.Node) Input {
	in.Values = values
	return in
}
