package opentofu

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// backend serves one run's state to its tofu, on loopback, by the protocol of OpenTofu's HTTP backend.
// It writes only under the cluster's lease, so a tofu that outlives its server cannot overwrite a later task's state.
type backend struct {
	run    *run
	server *http.Server
	env    []string
}

// serve starts a backend on a random port, with a random password.
func serve(ctx context.Context, r *run) (*backend, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for OpenTofu's state backend: %w", err)
	}
	address := "http://" + listener.Addr().String() + "/"
	password := rand.Text()
	r.Hide(password)
	b := &backend{
		run: r,
		env: []string{
			"TF_HTTP_ADDRESS=" + address, "TF_HTTP_LOCK_ADDRESS=" + address, "TF_HTTP_UNLOCK_ADDRESS=" + address,
			"TF_HTTP_USERNAME=slipway", "TF_HTTP_PASSWORD=" + password,
		},
	}
	b.server = &http.Server{Handler: b.handler(password), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = b.server.Serve(listener) }() // It ends when it is closed.
	return b, nil
}

func (b *backend) close() { _ = b.server.Close() } // No tofu is left to call it.

func (b *backend) handler(password string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		_, given, _ := request.BasicAuth()
		if subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, err := io.ReadAll(io.LimitReader(request.Body, v1.MaxStateBytes+1))
		if len(body) > v1.MaxStateBytes {
			b.run.Log("", "the state exceeds the limit of %d MiB", v1.MaxStateBytes>>20)
		}
		if err != nil || request.Method != http.MethodGet && !json.Valid(body) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		status, reply := b.answer(request, body)
		w.WriteHeader(status)
		_, _ = w.Write(reply) // tofu reports a reply that it does not get.
	}
}

// answer handles one authenticated request. A write needs the state's lock, and is stored before it is acknowledged.
func (b *backend) answer(request *http.Request, body []byte) (status int, reply []byte) {
	r := b.run
	r.mutex.Lock()
	state := r.Machines.State
	lock := r.stack.Lock
	r.mutex.Unlock()
	holds := func(id string) bool { return lock != nil && gjson.GetBytes(lock, "ID").Str == id }
	var change func()
	method := request.Method
	id := gjson.GetBytes(body, "ID").Str
	switch {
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
