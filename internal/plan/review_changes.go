package plan

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

func (r *reviewer) addDeclared(all []Declared) {
	order := []render.DeclarationKind{render.DeclaredTemplate, render.DeclaredChart, render.DeclaredRename, render.DeclaredValue, render.DeclaredLabel, render.DeclaredSetting}
	all = slices.SortedStableFunc(slices.Values(all), func(a, b Declared) int {
		byName := 0
		if a.Kind != render.DeclaredChart { // Charts stay in the template's order.
			byName = cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)), byName)
	})
	for _, d := range all {
		f := finding{findingKey: findingKey{section: DeclaredSection}, family: string(d.Kind) + " " + d.Name}
		if d.Kind == render.DeclaredRename {
			f.family += d.Before
		}
		short := d.Declaration
		short.Before, short.After = Shorten(d.Before, d.After)
		if f.subject = describeDeclaration(short); short != d.Declaration {
			f.details = []string{describeDeclaration(d.Declaration)}
		}
		r.add(f, d.Clusters)
	}
}

func describeDeclaration(d render.Declaration) string {
	subject := strings.TrimPrefix(string(d.Kind)+" "+d.Name, string(render.DeclaredSetting)+" ") + ": "
	switch d.Kind {
	case render.DeclaredRename:
		return "a migration renames " + d.Before + " to " + d.After
	case render.DeclaredTemplate:
		return "template " + versionChange(d.Before, d.After)
	case render.DeclaredChart:
		if chart, _, _ := strings.Cut(cmp.Or(d.After, d.Before), " "); chart == d.Name {
			subject = "chart "
		}
		return subject + versionChange(d.Before, d.After)
	default:
	}
	origins := map[form.Origin]string{form.FromDefault: "the default", form.FromProfile: "from the profile", form.FromAutoselect: "autoselected"}
	note := cmp.Or(d.Note, origins[d.Origin])
	text := cmp.Or(d.Before, "none") + arrow + cmp.Or(d.After, "none")
	switch {
	case d.Hidden:
		text = "hidden, changed"
	case d.Before == "" && d.After == "":
		return subject + note
	}
	if note != "" {
		text += " (" + note + ")"
	}
	return subject + text
}

// versionChange takes a name and a version on each side.
func versionChange(before, after string) string {
	oldName, _, _ := strings.Cut(before, " ")
	name, version, _ := strings.Cut(after, " ")
	switch {
	case before == "":
		return after + " (new)"
	case after == "":
		return before + " (removed)"
	case name == oldName:
		return before + arrow + version
	}
	return before + arrow + after
}

// Shorten cuts two long values down to where they part.
func Shorten(before, after string) (_, _ string) {
	const longest, lead = 100, 20
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	shorten := func(text string) string {
		if len(text) <= longest {
			return text
		}
		if same > longest-lead {
			text = "…" + text[same-lead:]
		}
		if len(text) > longest {
			text = text[:longest] + "…"
		}
		return strings.ToValidUTF8(text, "")
	}
	return shorten(before), shorten(after)
}

func (r *reviewer) addNotices(notices []Notice, declared bool) {
	for _, notice := range r.foldSkippedHooks(notices) {
		f := finding{findingKey: findingKey{section: NotesSection, subject: notice.Message}, severe: notice.Kind == render.Irreversible}
		if notice.IsLostPatch() {
			f.family, f.severe = "lost patch", true
		}
		if notice.Kind == render.HiddenByPatch {
			f.section, f.severe = PatchesSection, true
			f.family, _, _ = strings.Cut(notice.Message[strings.Index(notice.Message, ": ")+1:], " would ")
		}
		if !declared || !notice.IsDeclared() {
			r.add(f, notice.Clusters)
		}
	}
}

// named is the clusters in which an object has one name.
type named struct {
	object   string
	clusters []string
}

func (c *Change) namesIn(clusters []string) (all []named) {
	if c.Elsewhere == nil {
		return []named{{c.ID.String(), clusters}}
	}
	index := map[string]int{}
	for _, cluster := range clusters {
		object := cmp.Or(c.Elsewhere[cluster], c.ID.String())
		if _, known := index[object]; !known {
			index[object] = len(all)
			all = append(all, named{object: object})
		}
		all[index[object]].clusters = append(all[index[object]].clusters, cluster)
	}
	return all
}

func (r *reviewer) addChange(c *Change, clusters []string) {
	if c.Destructive || c.Action == revision.Delete || c.Action == revision.Replace {
		r.addStep(c, clusters)
	}
	for _, risk := range c.Risks {
		holdsFor := clusters
		if risk.Clusters != nil {
			holdsFor = risk.Clusters
		}
		for _, n := range c.namesIn(holdsFor) {
			r.add(riskFinding(c, n.object, risk), n.clusters)
		}
	}
	for i, field := range c.Fields {
		c.Fields[i].Folded = r.isLong() && c.risksTellOf(field)
	}
	c.Folded = c.Action == revision.Delete
}

func (r *reviewer) addStep(c *Change, clusters []string) {
	section := DeletedSection
	if c.Destructive {
		section = DestructiveSection
	}
	for _, n := range c.namesIn(clusters) {
		r.add(finding{
			findingKey: findingKey{section, c.Action, n.object, c.Note},
			family:     string(c.Action) + " " + c.Kind, severe: c.Destructive, nameVaries: c.Elsewhere != nil,
		}, n.clusters)
	}
}

func riskFinding(c *Change, object string, risk Risk) finding {
	f := finding{findingKey: findingKey{risk.Kind, c.Action, object, risk.Text}, family: c.Kind + " " + risk.Topic, severe: risk.Severe}
	if risk.Severe { // Its harmless likes must not crowd it out.
		f.family += " !"
	}
	switch risk.Kind {
	case ImagesSection:
		f.action, f.subject, f.item = "", shortImageChange(risk.Text), object
	case RestartsSection:
		kind, name, _ := strings.Cut(object, " ")
		namespace, bare, found := strings.Cut(name, "/")
		if !found {
			namespace, bare = "default", name
		}
		f.action, f.subject, f.item = "", "in "+namespace, kind+" "+bare
		if risk.Text != "" {
			f.item += " (" + risk.Text + ")"
		}
	default:
	}
	return f
}

var imageLabel = regexp.MustCompile(`[cC]ontainers\[[^\]]*\]\.image$`)

// risksTellOf reports whether a field would add nothing to the risks of its change.
func (c *Change) risksTellOf(f Field) bool {
	return slices.ContainsFunc(c.Risks, func(risk Risk) bool {
		switch risk.Kind {
		case SecretsSection:
			return f.Hidden && (risk.Text == f.describe() || strings.HasPrefix(risk.Text, f.Label+hiddenPrefix))
		case ImagesSection:
			return imageLabel.MatchString(f.Label) && !f.Hidden
		case RBACSection:
			return f.Adds() && (tree.Within(f.Path, "/rules") || path.Dir(f.Path) == "/subjects") && !strings.Contains(f.Path, "resourceNames")
		case AdmissionSection, NetworkSection:
			return !f.isMetadata() && !c.IsCRD()
		default:
			return false
		}
	})
}
