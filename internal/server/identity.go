package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/render"
)

// reloadEvery is how often the certificate's files are read. Reading, unlike watching, works however they are replaced.
const reloadEvery = time.Second

// identity is the server's certificates, kept up to date while it runs.
type identity struct {
	TLS
	data *data
	host string
	// issuer is the server's own CA, and nil without TLS. Once the server runs, only watch uses it.
	issuer  map[string]string
	current atomic.Pointer[certificates]
}

// certificates is one state of an identity.
type certificates struct {
	files tlsFiles
	// given is from the files, and own from the server's own CA. Either may be nil.
	given, own *tls.Certificate
	// ownCA is the issuer of own. A client that trusts it offers one of ownProtocols.
	ownCA        []byte
	ownProtocols []string
	// trusted is the PEM that clients are given.
	trusted []byte
}

type tlsFiles struct{ cert, key, ca string }

func (t TLS) identity(ctx context.Context, d *data, host string, secure bool) (id *identity, err error) {
	id = &identity{TLS: t, data: d, host: host}
	if secure {
		if id.issuer, err = d.authority(ctx); err != nil {
			return nil, fmt.Errorf("read the server's own CA: %w", err)
		}
		if err := id.writeOwnCA(); err != nil {
			return nil, err
		}
	}
	if err := id.reload(); err != nil {
		return nil, fmt.Errorf("set up TLS: %w", err)
	}
	return id, nil
}

func (id *identity) ownCA() []byte { return []byte(id.issuer[render.PartCertificate]) }

// writeOwnCA puts the server's own CA in the data folder, if that is all that clients need.
func (id *identity) writeOwnCA() error {
	if id.CertFile != "" {
		return nil
	}
	if err := write(id.data.path(caFile), id.ownCA()); err != nil {
		return fmt.Errorf("write the server's own CA: %w", err)
	}
	id.data.Log.Info("using the server's own CA; give it to clients as SLIPWAY_CA_FILE", "file", id.data.path(caFile))
	return nil
}

// followOwnCA takes up the CA that a restore has put in the database.
func (id *identity) followOwnCA(ctx context.Context) error {
	if id.issuer == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reloadEvery)
	defer cancel()
	issuer, err := id.data.storedAuthority(ctx)
	// The readiness probe tells of a database that does not answer. The CA in use stays meanwhile.
	if changed := err == nil && !maps.Equal(issuer, id.issuer); !changed {
		return nil
	}
	id.issuer = issuer
	return id.writeOwnCA()
}

// bundle is dc_caBundle: PEM, in base64.
func (id *identity) bundle() string {
	return base64.StdEncoding.EncodeToString(id.current.Load().trusted)
}

// certificate chooses the server's own for a client that trusts its CA, and the given one for all others.
func (id *identity) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	current := id.current.Load()
	trustsOwn := slices.ContainsFunc(hello.SupportedProtos, func(name string) bool { return slices.Contains(current.ownProtocols, name) })
	if current.given == nil || trustsOwn {
		return current.own, nil
	}
	return current.given, nil
}

// watch reloads until the context ends. Files that do not fit together, as in the middle of a renewal, change nothing.
func (id *identity) watch(ctx context.Context) {
	ticker := time.NewTicker(reloadEvery)
	defer ticker.Stop()
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		unwritten := id.followOwnCA(ctx)
		err := errors.Join(unwritten, id.reload())
		if err == nil {
			reported = ""
		} else if err.Error() != reported {
			reported = err.Error()
			id.data.Log.Warn("cannot reload the TLS certificate; the one before stays in use", "error", err)
		}
	}
}

// reload takes up files or a CA that have changed, and renews the server's own certificate when a third of its life is left.
func (id *identity) reload() error {
	files, err := id.readFiles()
	if err != nil {
		return err
	}
	if before := id.current.Load(); before != nil && before.files == files && bytes.Equal(before.ownCA, id.ownCA()) {
		if before.own == nil || time.Until(before.own.Leaf.NotAfter) > certificateDays*24*time.Hour/3 {
			return nil
		}
	}
	next, err := id.load(files)
	if err != nil {
		return err
	}
	id.publish(next.trusted)
	id.current.Store(next)
	if next.given != nil {
		id.data.Log.Info("using the TLS certificate", "file", id.CertFile, "expires", next.given.Leaf.NotAfter)
	}
	return nil
}

func (t TLS) readFiles() (files tlsFiles, err error) {
	for into, path := range map[*string]string{&files.cert: t.CertFile, &files.key: t.KeyFile, &files.ca: t.CAFile} {
		if path == "" {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return files, err
		}
		*into = string(content)
	}
	return files, nil
}

func (id *identity) load(files tlsFiles) (*certificates, error) {
	next := &certificates{files: files, trusted: certificatesIn([]byte(files.ca))}
	if id.CAFile != "" && len(next.trusted) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate", id.CAFile)
	}
	var leaf *x509.Certificate
	if id.CertFile != "" {
		pair, err := tls.X509KeyPair([]byte(files.cert), []byte(files.key))
		if err != nil {
			return nil, fmt.Errorf("read %s and %s: %w", id.CertFile, id.KeyFile, err)
		}
		next.given, leaf = &pair, pair.Leaf
	}
	if id.CAFile == "" {
		next.trusted = issuersOf(next.given)
	}
	// Whatever is given may be replaced. The server's own CA outlasts that.
	next.ownCA, next.ownProtocols = id.ownCA(), client.OwnCAProtocols(id.ownCA())
	if !bytes.Contains(next.trusted, next.ownCA) {
		next.trusted = slices.Concat(next.trusted, next.ownCA)
	}
	if id.issuer == nil {
		return next, nil
	}
	own, err := id.data.issue(id.issuer, id.host, leaf)
	if err != nil {
		return nil, fmt.Errorf("issue the server's own certificate: %w", err)
	}
	next.own = own
	return next, nil
}

// publish writes what clients are to trust, for slipway ca. A server on PostgreSQL may have no folder to write to.
func (id *identity) publish(trusted []byte) {
	if _, err := id.data.CA(); err != nil && len(trusted) == 0 {
		return
	}
	if err := write(id.data.path(bundleFile), trusted); err != nil {
		id.data.Log.Warn("cannot write the CA in use, so slipway ca does not print it", "error", err)
	}
}

// issuersOf returns the issuers in a chain as PEM, which a renewal leaves as they are. Failing those, it returns the certificate itself.
func issuersOf(pair *tls.Certificate) (issuers []byte) {
	if pair == nil {
		return nil
	}
	chain := pair.Certificate
	if len(chain) > 1 {
		if issuer, err := x509.ParseCertificate(chain[1]); err == nil && pair.Leaf.CheckSignatureFrom(issuer) == nil {
			chain = chain[1:]
		}
	}
	for _, certificate := range chain {
		issuers = append(issuers, encodeCertificate(certificate)...)
	}
	return issuers
}

// certificatesIn leaves out the private key that a PEM file may hold as well.
func certificatesIn(text []byte) (found []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			found = append(found, encodeCertificate(block.Bytes)...)
		}
	}
	return found
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
