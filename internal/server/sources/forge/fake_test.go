package forge

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const token = "the-secret-token"

// fake is a forge on loopback, for those that cannot run here. It requires the token.
type fake struct {
	Forge
	*http.ServeMux
	mu     sync.Mutex
	writes []string
}

func newFake(t *testing.T, kind v1.ForgeType, path string) *fake {
	t.Helper()
	f := &fake{ServeMux: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		f.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.Forge = must(New(kind, server.URL+path, token))(t)
	return f
}

// answer has a route answer with a status, a body, and pairs of headers' names and values.
func (f *fake) answer(route string, status int, body string, header ...string) {
	f.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

// pages has a route list entries as GitHub and GitLab do, if the request has some pairs of its query.
func (f *fake) pages(route string, entries []string, query ...string) {
	f.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		asked := r.URL.Query()
		for i := 0; i < len(query); i += 2 {
			if asked.Get(query[i]) != query[i+1] {
				http.Error(w, fmt.Sprintf(`{"message": "%s is wrong"}`, query[i]), http.StatusBadRequest)
				return
			}
		}
		size, _ := strconv.Atoi(asked.Get("per_page"))
		page, _ := strconv.Atoi(asked.Get("page"))
		size, page = min(max(size, 20), 100), max(page, 1)
		if page*size < len(entries) {
			asked.Set("page", strconv.Itoa(page+1))
			base := "http://" + r.Host + r.URL.EscapedPath()
			w.Header().Set("Link", fmt.Sprintf(`<%s?page=1>; rel="first", <%s?%s>; rel="next"`, base, base, asked.Encode()))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(entries[(page-1)*size:min(page*size, len(entries))], ","))
	})
}

// record has a route note its method, the last segment of its path and some fields of its body.
func (f *fake) record(route string, fields ...string) {
	f.HandleFunc(route, func(_ http.ResponseWriter, r *http.Request) {
		line, body := r.Method+" "+r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:], fieldsOf(r)
		for _, field := range fields {
			line += " " + body[field]
		}
		f.note(line)
	})
}

func (f *fake) note(line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writes = append(f.writes, line)
}

func (f *fake) written() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writes
}

func fieldsOf(r *http.Request) (fields map[string]string) {
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &fields) // The test misses its fields.
	return fields
}

// numbered returns so many entries, each with its number in a format.
func numbered(count int, format string) []string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf(format, i+1)
	}
	return entries
}

func trusted(t *testing.T, forge Forge) (verdicts []bool) {
	t.Helper()
	for _, c := range must(forge.Comments(t.Context(), 7))(t) {
		verdicts = append(verdicts, must(forge.CanWrite(t.Context(), c))(t))
	}
	return verdicts
}
