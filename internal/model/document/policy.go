package document

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// CompileSelector returns the selector in a form that can match. One that is nil or invalid matches nothing.
func CompileSelector(s *v1.LabelSelector) (labels.Selector, error) {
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

func checkPolicy(p *v1.PolicyDocument) (problems v1.Problems) {
	for _, wave := range p.Spec.Waves {
		problems.Merge(checkSectionName(wave.At("name"), wave.Name))
	}
	return problems
}
