package agent

import (
	"crypto/tls"
	"encoding/base64"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
)

func selfSigned() (string, *tls.Certificate) {
	parts := must(generate.Value(render.Request{Kind: "certificate", CommonName: "server", Days: 1, DNSNames: []string{"localhost"}}))
	text := parts[render.PartCertificate]
	return text, new(must(tls.X509KeyPair([]byte(text), []byte(parts[render.PartPrivateKey]))))
}

func TestItLearnsTheServersNextCAAndKeepsIt(t *testing.T) {
	w := newWorld(t)
	first, firstPair := selfSigned()
	next, nextPair := selfSigned()
	w.locked(func() { w.caBundle = base64.StdEncoding.EncodeToString([]byte(first + next)) })
	var shown atomic.Pointer[tls.Certificate]
	shown.Store(firstPair)
	server := httptest.NewUnstartedServer(w.server.Config.Handler)
	server.TLS = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return shown.Load(), nil }}
	server.StartTLS()
	defer server.Close()
	defer func() { w.stopAgent() }()
	trusting := func(ca string) Config {
		config := w.config()
		address := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
		config.Server = must(client.New(client.Config{Server: address, CA: []byte(ca), Token: func() (string, error) { return w.token, nil }}))
		return config
	}
	w.release(configMap("a", "1"))
	w.runAgent(trusting(first))
	w.await(v1.SyncSynced)
	w.kubectl("wait", "--for=create", "secret/"+caSecret, "-n", agentNamespace, "--timeout=60s")

	shown.Store(nextPair)
	w.runAgent(trusting(first))
	w.release(configMap("a", "2"))
	w.awaitField("configmap/a", ".data.v", "2")

	other, _ := selfSigned()
	rejoined := &caUpdater{Config: trusting(other)}
	if err := rejoined.load(w.Context()); err != nil || rejoined.update(w.Context()) == nil {
		t.Errorf("an agent with another CA trusts what was learned before, or cannot start: %v", err)
	}
}
