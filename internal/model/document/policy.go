package document

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Policy tells how a change spreads through the fleet.
type Policy struct {
	Header
	Spec PolicySpec `json:"spec" required:"true"`
}

// PolicySpec is a RolloutPolicy as it is written. Package rollout reads its durations, amounts and windows.
type PolicySpec struct {
	tree.Source `json:"-"`

	Waves     []Wave     `json:"waves,omitempty" doc:"A cluster is in the first wave that selects it. Those that none selects form a last wave."`
	MaxFailed *tree.Node `json:"maxFailed,omitempty" doc:"How many clusters may fail before the rollout halts: a number, or a share such as 5%. 0 if left out."`
	Timeout   string     `json:"timeout,omitempty" doc:"How long a cluster has to become synced and healthy. 10m if left out."`
	Grace     string     `json:"grace,omitempty" doc:"How long a cluster may report a failure before it counts. 10s if left out."`
	OnFailure string     `json:"onFailure,omitempty" enum:"halt,rollback" doc:"halt, the default, leaves the fleet as it is; rollback also undoes the rollout."`
	Offline   string     `json:"offline,omitempty" enum:"wait,skip,release" doc:"Whether a wave waits for a cluster that is offline or paused, which is the default, leaves it behind, or releases it like any other."`
	Windows   []Window   `json:"windows,omitempty" doc:"When clusters may be released. Always, if there are none."`
}

// Wave is the clusters that take a change together.
type Wave struct {
	tree.Source `json:"-"`

	Name     string     `json:"name" required:"true"`
	Selector Selector   `json:"selector,omitzero" doc:"Left out, it selects every cluster."`
	Batch    *tree.Node `json:"batch,omitempty" doc:"How many are released at a time: a number, or a share of the wave such as 10%. All, if left out."`
	Soak     string     `json:"soak,omitempty" doc:"How long each must stay healthy before the next wave."`
	Approval string     `json:"approval,omitempty" enum:"auto,manual" doc:"Under manual the wave waits for slipway approve."`
	Windows  []Window   `json:"windows,omitzero" doc:"When its clusters may be released, in place of the policy's windows. An empty list means always."`
}

// Selector is a Kubernetes label selector.
type Selector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty"`
}

// Compile returns the selector in a form that can match. One that is nil or invalid matches nothing.
func (s *Selector) Compile() (labels.Selector, error) {
	if s == nil {
		return labels.Nothing(), nil
	}
	selector := metav1.LabelSelector{MatchLabels: s.MatchLabels}
	for _, e := range s.MatchExpressions {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
	}
	compiled, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return labels.Nothing(), err
	}
	return compiled, nil
}

// Requirement is a condition on one label.
type Requirement struct {
	Key      string   `json:"key" required:"true"`
	Operator string   `json:"operator" required:"true" enum:"In,NotIn,Exists,DoesNotExist"`
	Values   []string `json:"values,omitempty"`
}

// Window is a time that comes again and again.
type Window struct {
	tree.Source `json:"-"`

	Cron     string `json:"cron" required:"true" doc:"When it opens: minute, hour, day of the month, month, day of the week."`
	Duration string `json:"duration" required:"true" doc:"How long it stays open, such as 3h."`
	TimeZone string `json:"timeZone,omitempty" doc:"An IANA name, such as Europe/Oslo. UTC if left out."`
}

func (p *Policy) identity() string { return "rollout policy " + p.Metadata.Name }

func (p *Policy) check() (problems problem.List) {
	for _, wave := range p.Spec.Waves {
		problems.Merge(checkSectionName(wave.At("name"), wave.Name))
	}
	return problems
}
