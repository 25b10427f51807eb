package plan

import (
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Declared is a change to the documents, with the clusters that it holds for.
type Declared struct {
	render.Declaration
	Clusters []string `json:"clusters"`
}

// mostVariants bounds the different values that are kept of one key. The other clusters share one entry.
const mostVariants = 100

type declarations struct {
	list     []Declared
	index    map[render.Declaration]int
	variants map[render.Declaration]int
}

func (d *declarations) add(cluster string, declared []render.Declaration) {
	if d.index == nil {
		d.index, d.variants = map[render.Declaration]int{}, map[render.Declaration]int{}
	}
	for _, one := range declared {
		i, known := d.index[one]
		subject := render.Declaration{Kind: one.Kind, Name: one.Name}
		if !known && one.Name != "" && d.variants[subject] >= mostVariants {
			one = render.Declaration{Kind: one.Kind, Name: one.Name, Note: "other values"}
			i, known = d.index[one]
		}
		if !known {
			i = len(d.list)
			d.index[one] = i
			d.variants[subject]++
			d.list = append(d.list, Declared{Declaration: one})
		}
		d.list[i].Clusters = append(d.list[i].Clusters, cluster)
	}
}

// hideProfilePasswords hides what a profile gives a plain parameter, if another template takes that key as a password.
func (p *Plan) hideProfilePasswords(passwords profile.Passwords) {
	for i, d := range p.Declared {
		if d.Origin == form.FromProfile && passwords[d.Name] {
			p.Declared[i].Declaration = d.Hide()
		}
	}
}
