package v1

// PolicyDocument tells how a change spreads through the fleet.
type PolicyDocument struct {
	Header
	Spec PolicySpec `json:"spec" required:"true"`
}

// Content implements StoredDocument.
func (p *PolicyDocument) Content() any { return p.Spec }

// PolicySpec is a RolloutPolicy as it is written. Package rollout reads its durations, amounts and windows.
type PolicySpec struct {
	Source `json:"-"`

	Waves     []WaveSpec `json:"waves,omitempty" doc:"A cluster is in the first wave that selects it. Those that none selects form a last wave."`
	MaxFailed *Node      `json:"maxFailed,omitempty" doc:"How many clusters may fail before the rollout halts: a number, or a share such as 5%. 0 if left out."`
	Timeout   string     `json:"timeout,omitempty" doc:"How long a cluster has to become synced and healthy. 10m if left out."`
	Grace     string     `json:"grace,omitempty" doc:"How long a cluster may report a failure before it counts. 10s if left out."`
	OnFailure string     `json:"onFailure,omitempty" enum:"halt,rollback" doc:"halt, the default, leaves the fleet as it is; rollback also undoes the rollout."`
	Offline   string     `json:"offline,omitempty" enum:"wait,skip,release" doc:"Whether a wave waits for a cluster that is offline or paused, which is the default, leaves it behind, or releases it like any other."`
	Windows   []Window   `json:"windows,omitempty" doc:"When clusters may be released. Always, if there are none."`
}

// WaveSpec is the clusters that take a change together.
type WaveSpec struct {
	Source `json:"-"`

	Name     string        `json:"name" required:"true"`
	Selector LabelSelector `json:"selector,omitzero" doc:"Left out, it selects every cluster."`
	Batch    *Node         `json:"batch,omitempty" doc:"How many are released at a time: a number, or a share of the wave such as 10%. All, if left out."`
	Soak     string        `json:"soak,omitempty" doc:"How long each must stay healthy before the next wave."`
	Approval string        `json:"approval,omitempty" enum:"auto,manual" doc:"Under manual the wave waits for slipway approve."`
	Windows  []Window      `json:"windows,omitzero" doc:"When its clusters may be released, in place of the policy's windows. An empty list means always."`
}

// LabelSelector is a Kubernetes label selector.
type LabelSelector struct {
	MatchLabels      map[string]string  `json:"matchLabels,omitempty"`
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement is a condition on one label.
type LabelRequirement struct {
	Key      string   `json:"key" required:"true"`
	Operator string   `json:"operator" required:"true" enum:"In,NotIn,Exists,DoesNotExist"`
	Values   []string `json:"values,omitempty"`
}

// Window is a time that comes again and again.
type Window struct {
	Source `json:"-"`

	Cron     string `json:"cron" required:"true" doc:"When it opens: minute, hour, day of the month, month, day of the week."`
	Duration string `json:"duration" required:"true" doc:"How long it stays open, such as 3h."`
	TimeZone string `json:"timeZone,omitempty" doc:"An IANA name, such as Europe/Oslo. UTC if left out."`
}
