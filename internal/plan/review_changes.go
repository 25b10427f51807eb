package plan

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

func (r *reviewer) addDeclared(all []v1.PlanDeclaration) {
	order := []v1.DeclarationKind{v1.DeclaredTemplate, v1.DeclaredChart, v1.DeclaredRename, v1.DeclaredValue, v1.DeclaredLabel, v1.DeclaredSetting}
	all = slices.SortedStableFunc(slices.Values(all), func(a, b v1.PlanDeclaration) int {
		byName := 0
		if a.Kind != v1.DeclaredChart { // Charts stay in the template's order.
			byName = cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(a.Addon, b.Addon), cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)), byName)
	})
	for _, d := range all {
		f := finding{findingKey: findingKey{section: v1.SectionDeclared}, family: d.Addon + string(d.Kind) + " " + d.Name}
		if d.Kind == v1.DeclaredRename {
			f.family += d.Before
		}
		short := d.Declaration
		short.Before, short.After = Shorten(d.Before, d.After)
		f.subject = describeDeclaration(short)
		if short != d.Declaration {
			f.details = []string{describeDeclaration(d.Declaration)}
		}
		r.add(f, d.Clusters)
	}
}

func describeDeclaration(d v1.Declaration) string {
	if addon := d.Addon; addon != "" {
		d.Addon = ""
		return "add-on " + addon + ": " + describeDeclaration(d)
	}
	subject := strings.TrimPrefix(string(d.Kind)+" "+d.Name, string(v1.DeclaredSetting)+" ") + ": "
	switch d.Kind {
	case v1.DeclaredRename:
		return "a migration renames " + d.Before + " to " + d.After
	case v1.DeclaredTemplate:
		return "template " + versionChange(d.Before, d.After)
	case v1.DeclaredChart:
		chart, _, _ := strings.Cut(cmp.Or(d.After, d.Before), " ")
		if chart == d.Name {
			subject = "chart "
		}
		return subject + versionChange(d.Before, d.After)
	default:
	}
	origins := map[v1.ValueOrigin]string{v1.OriginDefault: "the default", v1.OriginProfile: "from the profile", v1.OriginAutoselect: "autoselected"}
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

// addAddons tells which add-ons come and go. What changes in the others is among the declarations.
func (r *reviewer) addAddons(changes []v1.PlanAddon) {
	for _, change := range changes {
		f := finding{findingKey: findingKey{section: v1.SectionAddons}, family: change.Name}
		switch change.Action {
		case v1.AddonInstall:
			f.subject = fmt.Sprintf("add-on %s is installed, at v%d", change.Name, change.Version)
		case v1.AddonRemove:
			f.subject, f.severe = "add-on "+change.Name+" is removed", true
		default:
			continue
		}
		r.add(f, change.Clusters)
	}
}

func (r *reviewer) addNotices(notices []v1.PlanNotice, declared bool) {
	for _, notice := range foldLookupNotes(r.foldSkippedHooks(notices)) {
		f := finding{findingKey: findingKey{section: v1.SectionNotes, subject: notice.Message}, severe: notice.Kind == v1.NoticeIrreversible}
		if render.IsLostPatch(notice.Notice) {
			f.family, f.severe = "lost patch", true
		}
		if notice.Kind == v1.NoticeMove {
			f.section, f.family = v1.SectionAddons, "move"
		}
		if notice.Kind == v1.NoticeLookup {
			f.section, f.severe = v1.SectionLookups, true
		}
		if notice.Kind == v1.NoticeHiddenByPatch {
			f.section, f.severe = v1.SectionPatches, true
			f.family, _, _ = strings.Cut(notice.Message[strings.Index(notice.Message, ": ")+1:], " would ")
		}
		if !declared || !render.IsDeclared(notice.Notice) {
			r.add(f, notice.Clusters)
		}
	}
}

// named is the clusters in which an object has one name.
type named struct {
	object   string
	clusters []string
}

func namesIn(c *v1.ObjectChange, clusters []string) (all []named) {
	if c.Elsewhere == nil {
		return []named{{c.ObjectID.String(), clusters}}
	}
	index := map[string]int{}
	for _, cluster := range clusters {
		object := cmp.Or(c.Elsewhere[cluster], c.ObjectID.String())
		_, known := index[object]
		if !known {
			index[object] = len(all)
			all = append(all, named{object: object})
		}
		all[index[object]].clusters = append(all[index[object]].clusters, cluster)
	}
	return all
}

func (r *reviewer) addChange(c *v1.ObjectChange, clusters []string) {
	if c.Destructive || c.Action == v1.ActionDelete || c.Action == v1.ActionReplace {
		r.addStep(c, clusters)
	}
	for _, risk := range c.Risks {
		holdsFor := clusters
		if risk.Clusters != nil {
			holdsFor = risk.Clusters
		}
		for _, n := range namesIn(c, holdsFor) {
			r.add(riskFinding(c, n.object, risk), n.clusters)
		}
	}
	for i, field := range c.Fields {
		c.Fields[i].Folded = r.isLong() && risksCover(c, field)
	}
	c.Folded = c.Action.IsWholeStep()
}

func (r *reviewer) addStep(c *v1.ObjectChange, clusters []string) {
	section := v1.SectionDeleted
	if c.Destructive {
		section = v1.SectionDestructive
	}
	for _, n := range namesIn(c, clusters) {
		r.add(finding{
			findingKey: findingKey{section, c.Action, n.object, c.Note},
			family:     string(c.Action) + " " + c.Kind, severe: c.Destructive, nameVaries: c.Elsewhere != nil,
		}, n.clusters)
	}
}

func riskFinding(c *v1.ObjectChange, object string, risk v1.Risk) finding {
	f := finding{findingKey: findingKey{risk.Kind, c.Action, object, risk.Text}, family: c.Kind + " " + risk.Topic, severe: risk.Severe}
	if risk.Severe { // Its harmless likes must not crowd it out.
		f.family += " !"
	}
	switch risk.Kind {
	case v1.SectionImages:
		f.action, f.subject, f.item = "", shortImageChange(risk.Text), object
	case v1.SectionRestarts:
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

// risksCover reports whether a field would add nothing to the risks of its change.
func risksCover(c *v1.ObjectChange, f v1.FieldChange) bool {
	return slices.ContainsFunc(c.Risks, func(risk v1.Risk) bool {
		switch risk.Kind {
		case v1.SectionSecrets:
			return f.Hidden && (risk.Text == describeField(f) || strings.HasPrefix(risk.Text, f.Label+hiddenPrefix))
		case v1.SectionImages:
			return imageLabel.MatchString(f.Label) && !f.Hidden
		case v1.SectionRBAC:
			return f.Adds() && (tree.Within(f.Path, "/rules") || path.Dir(f.Path) == "/subjects") && !strings.Contains(f.Path, "resourceNames")
		case v1.SectionAdmission, v1.SectionNetwork:
			return !isMetadata(f) && !c.IsCRD()
		default:
			return false
		}
	})
}
