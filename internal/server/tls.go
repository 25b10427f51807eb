package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/slipway-fleet/slipway/internal/generate"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/store"
)

// The server's certificate is issued at each start, and lasts as long as any client accepts.
const caDays, certificateDays = 20 * 365, 800

// TLS tells where the server's certificate comes from. Without files, that is a CA of its own.
type TLS struct {
	CertFile, KeyFile string
	// CAFile is what agents are given to verify the server: by default the certificates in CertFile.
	CAFile string
	// Always asks for TLS on loopback too, and Never for plain HTTP anywhere.
	Always, Never bool
}

const caFile = "ca.crt"

// CA returns the certificate of the server's own authority, which it writes to its data folder when it starts.
func (s Storage) CA() ([]byte, error) {
	certificate, err := os.ReadFile(s.path(caFile))
	if err != nil {
		return nil, fmt.Errorf("%w; check --data. Only a server that speaks TLS with no --tls-cert has a CA of its own", err)
	}
	return certificate, nil
}

type identity struct {
	certificates []tls.Certificate
	// bundle is dc_caBundle: PEM, in base64.
	bundle string
}

func (t TLS) identity(ctx context.Context, d *data, host string, secure bool) (id identity, err error) {
	var pair tls.Certificate
	var trusted []byte
	switch {
	case t.CertFile != "":
		if pair, err = tls.LoadX509KeyPair(t.CertFile, t.KeyFile); err == nil {
			trusted, err = os.ReadFile(t.CertFile)
		}
	case secure:
		pair, trusted, err = d.issue(ctx, host)
	}
	if err == nil && t.CAFile != "" {
		trusted, err = os.ReadFile(t.CAFile)
	}
	if err != nil {
		return id, fmt.Errorf("set up TLS: %w", err)
	}
	if t.CertFile != "" && !hasAuthority(trusted) {
		d.Log.Warn("agents are given no CA, only this very certificate; unless their system trusts its issuer, a renewal locks them out, so pass --tls-ca")
	}
	return identity{[]tls.Certificate{pair}, base64.StdEncoding.EncodeToString(certificatesIn(trusted))}, nil
}

func hasAuthority(text []byte) bool {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && certificate.IsCA {
			return true
		}
	}
	return false
}

// certificatesIn leaves out the private key that a PEM file may hold as well.
func certificatesIn(text []byte) (certificates []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}

// issue makes the server's certificate with its own CA.
func (d *data) issue(ctx context.Context, host string) (pair tls.Certificate, ca []byte, err error) {
	issuer, err := d.authority(ctx)
	if err != nil {
		return pair, nil, err
	}
	ca = []byte(issuer[render.PartCertificate])
	if err := write(d.path(caFile), ca); err != nil {
		return pair, nil, err
	}
	d.Log.Info("using the server's own CA; give it to clients as SLIPWAY_CA_FILE", "file", d.path(caFile))
	request := render.Request{
		Kind: "certificate", CommonName: host, Days: certificateDays, Issuer: issuer,
		DNSNames: []string{"localhost"}, IPAddresses: []string{"127.0.0.1", "::1"},
	}
	listening, _, _ := net.SplitHostPort(d.Listen)
	for _, name := range []string{host, listening} {
		if net.ParseIP(name) != nil {
			request.IPAddresses = append(request.IPAddresses, name)
		} else if name != "" {
			request.DNSNames = append(request.DNSNames, name)
		}
	}
	parts, err := generate.Value(request)
	if err == nil {
		pair, err = tls.X509KeyPair([]byte(parts[render.PartCertificate]), []byte(parts[render.PartPrivateKey]))
	}
	return pair, ca, err
}

// authority returns the server's CA. It is made once, and kept in the database, so that replicas and backups have it.
func (d *data) authority(ctx context.Context) (parts map[string]string, err error) {
	err = d.store.Write(ctx, store.Scope{}, func(tx *store.Tx) error {
		text, err := tx.Secret("ca", d.firstAuthority)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, &parts)
	})
	return parts, err
}

// firstAuthority takes over the CA of a data folder that has one, since agents trust that.
func (d *data) firstAuthority() ([]byte, error) {
	const name = "ca.sealed"
	if sealed, err := os.ReadFile(d.path(name)); err == nil {
		return d.box.Open(name, sealed)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	parts, err := generate.Value(render.Request{Kind: "ca", CommonName: "Slipway", Days: caDays})
	if err != nil {
		return nil, err
	}
	return json.Marshal(parts)
}
