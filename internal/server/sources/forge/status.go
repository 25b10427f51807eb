package forge

import (
	"context"
	"fmt"
	"strings"
	"unicode"
)

// Status is a commit status. The newest of each Context counts.
type Status struct {
	Context          string
	State            State
	Description, URL string
}

// State is how a check of a commit stands.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

func (r *repository) SetStatus(ctx context.Context, sha string, status Status) error {
	if err := r.dialect.setStatus(ctx, sha, status); err != nil {
		return fmt.Errorf("set the status of commit %.12s: %w", sha, err)
	}
	return nil
}

// statusBody is a status as all forges take it.
type statusBody struct {
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	URL         string `json:"target_url,omitempty"`
}

// body cuts the description to one line of so many characters.
func (s Status) body(limit int) statusBody {
	printable := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r):
			return ' '
		case r > 0xFFFF: // GitHub refuses characters of four bytes.
			return unicode.ReplacementChar
		}
		return r
	}, s.Description)
	line := []rune(strings.Join(strings.Fields(printable), " "))
	if len(line) > limit {
		line = append(line[:limit-1], '…')
	}
	return statusBody{Context: s.Context, State: string(s.State), Description: string(line), URL: s.URL}
}
