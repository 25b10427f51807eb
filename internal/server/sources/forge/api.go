package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/tomnomnom/linkheader"
)

const (
	// maxAnswer is for all pages of a list together.
	maxAnswer      = 64 << 20
	requestTimeout = 30 * time.Second
	listTimeout    = 2 * time.Minute
)

// api sends requests with a token.
type api struct {
	token  string
	header map[string]string
	// needs tells what the token must have for each kind of request.
	needs map[right]string
}

// right is a kind of request that a token may be refused.
type right int

const (
	readPulls right = iota
	writeComments
	writeStatuses
	readUser
	readMembers
)

// call sends a body, and decodes the answer. Either may be nil.
func (a *api) call(ctx context.Context, need right, method, address string, body, into any) error {
	answer, _, err := a.send(ctx, need, method, address, body)
	if err != nil || into == nil {
		return err
	}
	return decode(answer, into)
}

// list returns the entries of all pages. It never returns a part, which would read as if the rest were gone.
func list[T any](ctx context.Context, a *api, address string, limit int) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var all []T
	for size := 0; ; {
		answer, header, err := a.send(ctx, readPulls, http.MethodGet, address, nil)
		if err != nil {
			return nil, err
		}
		size += len(answer)
		if size > maxAnswer {
			return nil, errTooLarge
		}
		var entries []T
		if err := decode(answer, &entries); err != nil {
			return nil, err
		}
		all = append(all, entries...)
		if len(all) > limit {
			return nil, fmt.Errorf("their number exceeds the limit of %d", limit)
		}
		next := linkheader.ParseMultiple(header.Values("Link")).FilterByRel("next")
		if len(next) == 0 || len(entries) == 0 {
			return all, nil
		}
		// Only the link's query is taken. Its host may be another, as behind a proxy, and must not get the token.
		_, query, _ := strings.Cut(next[0].URL, "?")
		address, _, _ = strings.Cut(address, "?")
		address += "?" + query
	}
}

var errTooLarge = fmt.Errorf("the forge's answer exceeds the limit of %d MiB", maxAnswer>>20)

func decode(answer []byte, into any) error {
	if json.Unmarshal(answer, into) != nil {
		return errors.New("the answer is not that of the forge's API; check the forge's type and URL")
	}
	return nil
}

func (a *api) send(ctx context.Context, need right, method, address string, body any) ([]byte, http.Header, error) {
	request, err := a.request(ctx, method, address, body)
	if err != nil {
		return nil, nil, err
	}
	response, err := (&http.Client{Timeout: requestTimeout, CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, nil, a.withoutToken(err)
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("read the forge's answer: %w", a.withoutToken(err))
	case len(answer) > maxAnswer:
		return nil, nil, errTooLarge
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, nil, a.refusal(need, response, answer)
	}
	return answer, response.Header, nil
}

func (a *api) request(ctx context.Context, method, address string, body any) (*http.Request, error) {
	var encoded []byte
	var err error
	if body != nil {
		encoded, err = json.Marshal(body)
	}
	if err != nil {
		return nil, fmt.Errorf("encode a request: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(asASCII(encoded)))
	if err != nil {
		return nil, a.withoutToken(err)
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("User-Agent", "slipway")
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range a.header {
		request.Header.Set(name, value)
	}
	return request, nil
}

// asASCII escapes all other characters of JSON. Gitea 1.25 breaks one that spans two of its reads.
func asASCII(encoded []byte) []byte {
	var ascii []byte
	for _, unit := range utf16.Encode(bytes.Runes(encoded)) {
		if unit <= unicode.MaxASCII {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}

// checkRedirect follows a repository that was renamed, within its origin.
func checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0]
	switch {
	case origin(next.URL) != origin(first.URL):
		return errors.New("the forge redirects there, and the token goes to no other origin; correct the forge's URL")
	case next.Method != first.Method: // A write would become a read, and seem to succeed.
		return errors.New("the repository has moved; correct the forge's URL")
	case len(before) > 5:
		return errors.New("the forge redirects too often")
	}
	return nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }
