package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// The server's certificate lasts as long as any client accepts.
const caDays, certificateDays = 20 * 365, 800

// TLS tells where the server's certificate comes from. Without files, that is a CA of its own.
type TLS struct {
	CertFile, KeyFile string
	// CAFile is what agents are given to verify the server: by default the issuers in CertFile. They get its own CA too.
	CAFile string
	// Always asks for TLS on loopback too, and Never for plain HTTP anywhere.
	Always, Never bool
}

// In the data folder, caFile has the server's own CA, and bundleFile what clients are given to trust.
const caFile, bundleFile = "ca.crt", "ca-in-use.crt"

// CA returns the certificates that verify the server, as it last wrote them to its data folder.
func (s Storage) CA() ([]byte, error) {
	certificates, err := os.ReadFile(s.path(bundleFile))
	if errors.Is(err, fs.ErrNotExist) { // An older release writes no bundle.
		certificates, err = os.ReadFile(s.path(caFile))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check --data. Only a server that speaks TLS, or has --tls-ca, has a CA", err)
	}
	if len(certificates) == 0 {
		return nil, errors.New("the server speaks plain HTTP and has no --tls-ca, so no CA is in use")
	}
	return certificates, nil
}

// issue makes the server's certificate with its own CA. It has the names of the given certificate too, which may be nil.
func (d *data) issue(issuer map[string]string, host string, given *x509.Certificate) (*tls.Certificate, error) {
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
	if given != nil {
		request.DNSNames = append(request.DNSNames, given.DNSNames...)
		for _, address := range given.IPAddresses {
			request.IPAddresses = append(request.IPAddresses, address.String())
		}
	}
	parts, err := generate.Value(request)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(parts[render.PartCertificate]), []byte(parts[render.PartPrivateKey]))
	return &pair, err
}

// authority returns the server's CA. It is made once, and kept in the database, so that replicas and backups have it.
func (d *data) authority(ctx context.Context) (parts map[string]string, _ error) {
	err := d.db.WriteAlone(auth.AsServer(ctx, auth.Everywhere), func(tx *db.Tx) (err error) {
		parts, err = readAuthority(tx)
		if errors.Is(err, db.ErrNotFound) {
			parts, err = createAuthority(tx)
		}
		return err
	})
	return parts, err
}

// storedAuthority is authority without a write.
func (d *data) storedAuthority(ctx context.Context) (map[string]string, error) {
	return db.Query(auth.AsServer(ctx, auth.Everywhere), d.db, auth.GlobalAdmin, readAuthority)
}

// authoritySecret is its name among the database's secrets.
const authoritySecret = "ca"

func readAuthority(tx *db.Tx) (parts map[string]string, _ error) {
	text, err := db.Secret(tx, authoritySecret)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &parts)
	return parts, err
}

func createAuthority(tx *db.Tx) (map[string]string, error) {
	parts, err := generate.Value(render.Request{Kind: "ca", CommonName: client.OwnCAName, Days: caDays})
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(parts) // It holds only strings.
	return parts, db.SaveSecret(tx, authoritySecret, text)
}
