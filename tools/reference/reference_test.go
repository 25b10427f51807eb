package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheCommittedPagesAreFresh(t *testing.T) {
	all, err := pages()
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range all {
		if committed, err := os.ReadFile(filepath.Join("../../docs", name)); string(committed) != text {
			t.Errorf("docs/%s is stale (%v); run make generate", name, err)
		}
	}
}
