package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTenPublicChartsMakeAPlanThatCanBeRead(t *testing.T) {
	parallel(t)
	charts := os.Getenv("REAL_CHARTS")
	if charts == "" {
		t.Skip("REAL_CHARTS names no folder with the ten public charts")
	}
	s := newStoppedSite(t)
	before := filepath.Join(s.Dir, "before.yaml")
	s.ok(os.Rename(s.baselineFleet(charts, 1), before))
	plan := []string{"plan", "-f", s.baselineFleet(charts, 2), "--from", before}

	text := s.slipway(plan...)
	if lines := strings.Count(text, "\n"); lines > 150 {
		t.Errorf("the plan has %d lines:\n%s", lines, text)
	}
	markdown := s.slipway(append(plan, "-o", "markdown")...)
	if len(markdown) > 65_536 || strings.Contains(markdown, "too long") {
		t.Errorf("its Markdown has %d bytes:\n%s", len(markdown), markdown)
	}
	for _, printed := range []string{text, markdown} {
		s.contains(printed, "chart cilium 1.17.6 → 1.19.6", "- Role cert-manager/cert-manager-tokenrequest", "data.admin-password: hidden, changed")
	}
}
