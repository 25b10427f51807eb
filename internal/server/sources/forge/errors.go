package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// RateLimitError says that the forge takes no more requests with this token before a time.
type RateLimitError struct{ Until time.Time }

func (e *RateLimitError) Error() string {
	return "the token has exceeded the forge's rate limit, until " + e.Until.UTC().Format(time.RFC3339)
}

// refusedError is any other answer that is no success.
type refusedError struct {
	status          int
	message, advice string
}

func (e *refusedError) Error() string {
	text := fmt.Sprintf("the forge answers %d %s", e.status, http.StatusText(e.status))
	if e.message != "" {
		text += " (" + e.message + ")"
	}
	if e.advice != "" {
		text += "; " + e.advice
	}
	return text
}

// refused reports whether the forge has answered with a status, and with some words in its message.
func refused(err error, status int, words string) bool {
	e, ok := errors.AsType[*refusedError](err)
	return ok && e.status == status && strings.Contains(e.message, words)
}

func notFound(err error) bool { return refused(err, http.StatusNotFound, "") }

func (a *api) refusal(need right, response *http.Response, answer []byte) error {
	e := &refusedError{status: response.StatusCode, message: a.message(answer)}
	limited := response.Header.Get("Retry-After") != "" || exhausted(response.Header) ||
		strings.Contains(strings.ToLower(e.message), "rate limit")
	switch {
	case e.status == http.StatusTooManyRequests, e.status == http.StatusForbidden && limited:
		return rateLimit(response.Header)
	case e.status == http.StatusUnauthorized:
		e.advice = "the token is wrong, or has expired"
	case e.status == http.StatusForbidden:
		e.advice = "the token requires " + a.needs[need]
	case e.status == http.StatusNotFound: // That is also the answer for what a token may not see.
		e.advice = "check the forge's URL, and that the token has " + a.needs[need]
	}
	return e
}

// message returns what an answer says about a failure, in one short line. A proxy's page says nothing.
func (a *api) message(answer []byte) string {
	if !gjson.ValidBytes(answer) {
		return ""
	}
	var parts []string
	for _, field := range gjson.GetManyBytes(answer, "message", "error", "errors.0.message") {
		if field.String() != "" {
			parts = append(parts, field.String())
		}
	}
	return fmt.Sprintf("%.300s", problem.Printable(a.mask(strings.Join(parts, ": "))))
}

// mask hides the token, which a forge or a proxy may repeat.
func (a *api) mask(text string) string { return strings.ReplaceAll(text, a.token, "[token]") }

func (a *api) withoutToken(err error) error {
	if strings.Contains(err.Error(), a.token) {
		return errors.New(a.mask(err.Error()))
	}
	return err
}

// limitHeader reads a header that GitHub writes with X-, and GitLab without.
func limitHeader(header http.Header, name string) string {
	return cmp.Or(header.Get("X-RateLimit-"+name), header.Get("RateLimit-"+name))
}

func exhausted(header http.Header) bool { return limitHeader(header, "Remaining") == "0" }

// rateLimit waits at most for an hour, the longest window of a forge, so that a wrong header cannot stop a source for good.
func rateLimit(header http.Header) *RateLimitError {
	return &RateLimitError{Until: time.Now().Add(min(max(retryAfter(header), time.Second), time.Hour))}
}

// retryAfter goes by the forge's clock. Without a header it returns a minute, as GitHub asks.
func retryAfter(header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return until.Sub(now)
	}
	if reset, err := strconv.ParseInt(limitHeader(header, "Reset"), 10, 64); err == nil && exhausted(header) {
		return time.Unix(reset, 0).Sub(now)
	}
	return time.Minute
}
