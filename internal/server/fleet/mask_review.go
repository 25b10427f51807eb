package fleet

import v1 "github.com/slipway-fleet/slipway/api/v1"

// declared masks the values that a plan declares, and the content of its new documents, in place.
func (m mask) declared(p *v1.Plan) {
	for i, d := range p.Declared {
		isValue := d.Kind == v1.DeclaredValue
		if isValue && (d.Origin == v1.OriginProfile && m.IsPassword(d.Name) || m.In([]byte(d.Before)) || m.In([]byte(d.After))) {
			p.Declared[i].Declaration = d.Hide()
		}
	}
	for _, addition := range p.Additions {
		for i, field := range addition.Fields {
			if addition.Kind == "ClusterProfile" && m.hidesEdit(addition.Name, field.Label, field.Before, field.After) {
				addition.Fields[i] = hiddenField(field)
			}
		}
	}
}

func (m mask) risks(risks []v1.Risk) {
	for i, risk := range risks {
		risks[i].Text, risks[i].Topic = m.Redact(risk.Text), m.Redact(risk.Topic)
	}
}
