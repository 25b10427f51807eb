package v1

// Error is the body of every failed request, in the form of RFC 9457.
type Error struct {
	Status   int      `json:"status"`
	Detail   string   `json:"detail"`
	Problems Problems `json:"problems,omitempty" doc:"Every mistake in the documents."`
}

func (e *Error) Error() string { return e.Detail }

// GetStatus returns the HTTP status.
func (e *Error) GetStatus() int { return e.Status }
