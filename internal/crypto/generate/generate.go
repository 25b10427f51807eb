// Package generate makes passwords, keys and certificates. It holds the
// randomness and the clock that rendering must not have.
package generate

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/crypto/ssh"

	"github.com/slipway-fleet/slipway/internal/render"
)

// Value returns the parts of a new generated value.
func Value(request render.Request) (map[string]string, error) {
	switch request.Kind {
	case "password":
		return password(request.Length)
	case "uuid":
		return map[string]string{render.PartValue: uuid.NewString()}, nil
	case "sshKey":
		return sshKey()
	case "ca", "certificate":
		return certificate(request)
	case "chart":
		return forChart(request.Call)
	}
	return nil, fmt.Errorf("unknown kind %q", request.Kind)
}

// password uses only letters and digits, which need no quoting in a URL or a shell.
func password(length int) (map[string]string, error) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	text := make([]byte, length)
	for i := range text {
		n, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return nil, err
		}
		text[i] = alphabet[n.Int64()]
	}
	return map[string]string{render.PartValue: string(text)}, nil
}

func sshKey() (map[string]string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	authorized, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return map[string]string{
		render.PartPrivateKey: string(pem.EncodeToMemory(block)),
		render.PartPublicKey:  strings.TrimSpace(string(ssh.MarshalAuthorizedKey(authorized))),
	}, nil
}

// certificate generates a key and its certificate, which is self-signed unless the request has an issuer.
func certificate(request render.Request) (map[string]string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := describe(request)
	issuer := template
	signer := crypto.PrivateKey(key)
	if request.Issuer != nil {
		pair, err := tls.X509KeyPair([]byte(request.Issuer[render.PartCertificate]),
			[]byte(request.Issuer[render.PartPrivateKey]))
		if err != nil {
			return nil, fmt.Errorf("read the CA: %w", err)
		}
		issuer = pair.Leaf
		signer = pair.PrivateKey
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), signer)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	parts := map[string]string{
		render.PartCertificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		render.PartPrivateKey:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	if request.Kind == "certificate" {
		parts[render.PartCA] = cmp.Or(request.Issuer[render.PartCertificate], parts[render.PartCertificate])
	}
	return parts, nil
}

func describe(request render.Request) *x509.Certificate {
	now := cmp.Or(request.Now, time.Now())
	c := &x509.Certificate{
		Subject:               pkix.Name{CommonName: request.CommonName},
		NotBefore:             now.Add(-time.Hour), // For clusters whose clocks are behind.
		NotAfter:              now.AddDate(0, 0, request.Days),
		DNSNames:              request.DNSNames,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	for _, address := range request.IPAddresses {
		c.IPAddresses = append(c.IPAddresses, net.ParseIP(address))
	}
	c.IsCA = request.Kind == "ca"
	if c.IsCA {
		c.KeyUsage |= x509.KeyUsageCertSign
	} else {
		c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}
	return c
}
