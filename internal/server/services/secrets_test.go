package services_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/test/lab"
)

var generating = template(1, "{key: domain, type: string}", `generated: [
  {key: pw, kind: password, length: 24}, {key: id, kind: uuid}, {key: ssh, kind: sshKey}, {key: ca, kind: ca},
  {key: tls, kind: certificate, ca: ca, dnsNames: ["api.{{ .domain }}"], ipAddresses: [192.0.2.1]}],`,
	"{{ .pw }}|{{ .id }}|{{ .ssh.privateKey }}|{{ .ssh.publicKey }}|{{ .ca.certificate }}|{{ .tls.certificate }}|{{ .tls.privateKey }}|{{ .dc_clusterUUID }}|{{ .dc_sshPrivateKey }}")

// changed returns the numbers of the parts in which two outputs of that template differ.
func changed(before, after string) (numbers string) {
	for i, part := range strings.Split(before, "|") {
		if part != strings.Split(after, "|")[i] {
			numbers += string(rune('0' + i))
		}
	}
	return numbers
}

func TestGeneratedValuesAreRealKeys(t *testing.T) {
	s := newServer(t)
	s.apply(generating, cluster("a", "domain: example.org"))
	parts := strings.Split(s.released("a"), "|")
	if !regexp.MustCompile(`^[A-Za-z0-9]{24}$`).MatchString(parts[0]) || len(parts[1]) != 36 || parts[7] != s.status("a").UUID {
		t.Errorf("got %q", parts)
	}
	if signer := must(ssh.ParsePrivateKey([]byte(parts[2]))); string(ssh.MarshalAuthorizedKey(signer.PublicKey())) != parts[3]+"\n" {
		t.Error("the SSH keys are not a pair")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(parts[4]))
	for _, name := range []string{"api.example.org", "192.0.2.1"} {
		s.ok(second(must(tls.X509KeyPair([]byte(parts[5]), []byte(parts[6]))).Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name})))
	}
}

func TestGeneratedValuesStayUntilTheyAreRotated(t *testing.T) {
	s := newServer(t)
	s.apply(generating, cluster("a", "domain: a.org"), cluster("b", "domain: b.org"))
	last := s.released("a")
	expect := func(what, want string) {
		t.Helper()
		now := s.released("a")
		if got := changed(last, now); got != want {
			t.Errorf("%s changed the parts %q, want %q", what, got, want)
		}
		last = now
	}
	if got := changed(last, s.released("b")); got != "012345678" {
		t.Errorf("two clusters differ only in the parts %q", got)
	}
	onVersion := func(version, values string) string {
		return strings.Replace(cluster("a", values), "version: 1", "version: "+version, 1)
	}

	s.restart()
	s.apply(template(2, "", "", "none"), onVersion("2", ""))
	s.apply(strings.NewReplacer("version: 1", "version: 3", "generated: [", "generated: [{key: first, kind: password},").Replace(generating), onVersion("3", "domain: a.org"))
	expect("a restart, a version without them and one with more", "")
	s.apply(onVersion("3", "domain: new.org"))
	expect("a new domain", "56")
	for key, want := range map[string]string{"pw": "0", "id": "1", "ssh": "23", "ca": "456", "tls": "56", "dc_sshKey": "8"} {
		must(s.Planner.Plan(s.ctx, v1.Change{Then: v1.ThenStart, Rotate: map[string][]string{"a": {key}}}))
		expect("rotating "+key, want)
	}
	s.refused(second(s.Planner.Plan(s.ctx, v1.Change{Then: v1.ThenStart, Rotate: map[string][]string{"a": {"dc_clusterUUID"}}})), "no generated value")
}

func TestSecretsAreNeitherShownNorStoredInTheClear(t *testing.T) {
	const marker = "marker-7f3a9c"
	s := newServer(t)
	docs := func(n string) []string {
		return []string{
			strings.Replace(catalog(marker+"-record"+n), "unique: true", "format: password", 1),
			template(1, "{key: h, catalog: machines, autoselect: true}, {key: pw, type: string, format: password, unique: true}", "", "{{ .pw }} {{ .h.ip }}"),
			cluster("a", "pw: "+marker+n),
		}
	}
	s.apply(docs("1")...)
	s.apply(docs("2")...)
	s.apply(cluster("a", "pw: {keep: true}, disk: true"))
	s.expectReleased("a", marker+"2 "+marker+"-record2")
	s.propose(docs("3")...)
	s.ok(s.Access.SetAdminToken(s.ctx, marker+"-admin"))
	token := s.token("a")

	ctx := asAdmin(t)
	shown := must(json.Marshal([]any{must(s.Clusters.Get(ctx, "a")), must(s.Library.Catalogs(ctx, labels.Everything())), must(s.Plans.List(ctx, v1.PlanSearch{})).Items}))
	files := map[string][]byte{"the replies": shown}
	paths := must(filepath.Glob(filepath.Join(filepath.Dir(s.database), "*")))
	if db.IsURL(s.database) {
		paths = must(filepath.Glob(filepath.Join(lab.SharedPostgres(t).Data(), "pg_wal", "0*")))
	}
	for _, path := range paths {
		files[path] = must(os.ReadFile(path))
	}
	for name, content := range files {
		if bytes.Contains(content, []byte(marker)) || bytes.Contains(content, []byte(token)) || bytes.Contains(content, []byte("OPENSSH")) {
			t.Errorf("a secret is in %s", name)
		}
	}
	s.refused(second(s.openWith(seal.NewKey())), "another key")
}

func TestDigestsCannotBeComputedFromOutside(t *testing.T) {
	one, other := newServer(t), anotherServer(t)
	one.apply(simple, cluster("a", "v: 1"), cluster("b", "v: 1"))
	other.apply(simple, cluster("a", "v: 1"))
	if one.status("a").Revision != one.status("b").Revision || one.status("a").Revision == other.status("a").Revision {
		t.Error("equal revisions must share a digest on one server, and only there")
	}
}
