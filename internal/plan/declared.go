package plan

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// maxVariants bounds the different values that are kept of one key. The other clusters share one entry.
const maxVariants = 100

type declarations struct {
	list     []v1.PlanDeclaration
	index    map[v1.Declaration]int
	variants map[v1.Declaration]int
}

func (d *declarations) add(cluster string, declared []v1.Declaration) {
	if d.index == nil {
		d.index, d.variants = map[v1.Declaration]int{}, map[v1.Declaration]int{}
	}
	for _, one := range declared {
		i, known := d.index[one]
		subject := v1.Declaration{Kind: one.Kind, Addon: one.Addon, Name: one.Name}
		if !known && one.Name != "" && d.variants[subject] >= maxVariants {
			one = v1.Declaration{Kind: one.Kind, Addon: one.Addon, Name: one.Name, Note: "other values"}
			i, known = d.index[one]
		}
		if !known {
			i = len(d.list)
			d.index[one] = i
			d.variants[subject]++
			d.list = append(d.list, v1.PlanDeclaration{Declaration: one})
		}
		d.list[i].Clusters = append(d.list[i].Clusters, cluster)
	}
}

// hideProfilePasswords hides what a profile gives a plain parameter, if another template takes that key as a password.
func (p *Plan) hideProfilePasswords(passwords profile.Passwords) {
	for i, d := range p.Declared {
		if d.Origin == v1.OriginProfile && passwords[d.Name] {
			p.Declared[i].Declaration = d.Hide()
		}
	}
}
