package opentofu

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// backend serves one run's state to its tofu, on loopback, by the protocol of OpenTofu's HTTP backend.
// It writes only under the cluster's lease, so a tofu that outlives its server cannot overwrite a later one's work.
type backend struct {
	server *http.Server
	env    []string
}

func (r *run) serve(ctx context.Context) (*backend, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address, password := "http://"+listener.Addr().String()+"/", rand.Text()
	r.Hide(password)
	b := &backend{
		server: &http.Server{Handler: r.handler(password), ReadHeaderTimeout: 10 * time.Second},
		env: []string{
			"TF_HTTP_ADDRESS=" + address, "TF_HTTP_LOCK_ADDRESS=" + address, "TF_HTTP_UNLOCK_ADDRESS=" + address,
			"TF_HTTP_USERNAME=slipway", "TF_HTTP_PASSWORD=" + password,
		},
	}
	go func() { _ = b.server.Serve(listener) }() // It ends when it is closed.
	return b, nil
}

func (b *backend) close() { _ = b.server.Close() } // No tofu is left to call it.

func (r *run) handler(password string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, err := io.ReadAll(io.LimitReader(request.Body, v1.MaxStateBytes+1))
		if len(body) > v1.MaxStateBytes {
			r.Log("", "the state exceeds the limit of %d MiB", v1.MaxStateBytes>>20)
		}
		if err != nil || request.Method != http.MethodGet && !json.Valid(body) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		status, reply := r.answer(request, body)
		w.WriteHeader(status)
		_, _ = w.Write(reply) // tofu tells of a reply that it does not get.
	}
}

func (r *run) answer(request *http.Request, body []byte) (status int, reply []byte) {
	r.mutex.Lock()
	state, lock := r.Machines.State, r.stack.Lock
	r.mutex.Unlock()
	holds := func(id string) bool { return lock != nil && gjson.GetBytes(lock, "ID").Str == id }
	var change func()
	switch method, id := request.Method, gjson.GetBytes(body, "ID").Str; {
	case method == http.MethodGet && state == "":
		return http.StatusNoContent, nil
	case method == http.MethodGet:
		return http.StatusOK, []byte(state)
	case r.Save == nil: // A forecast only reads.
		return http.StatusForbidden, nil
	case method == "LOCK" && (lock == nil || holds(id)):
		change = func() { r.stack.Lock = body }
	case method == "UNLOCK" && (lock == nil || holds(id)):
		change = func() { r.stack.Lock = nil }
	case method == http.MethodPost && holds(request.URL.Query().Get("ID")):
		change = func() { r.Machines.State = string(body) }
	default:
		return http.StatusLocked, lock
	}
	if err := r.save(request.Context(), change); err != nil {
		r.Log("", "cannot store the state: %v", err)
		return http.StatusInternalServerError, nil
	}
	return http.StatusOK, nil
}
