package client

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
)

// OwnCAName is the common name of the CA that a server makes for itself.
const OwnCAName = "Slipway"

// OwnCAProtocols returns an ALPN name for each server's own CA in a PEM bundle. A client offers these to say what it
// trusts, and none is ever negotiated. The server that has the CA then shows a certificate from it, so the client does
// not depend on a certificate that someone else renews.
func OwnCAProtocols(bundle []byte) (names []string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err == nil && certificate.IsCA && certificate.Subject.CommonName == OwnCAName {
			names = append(names, fmt.Sprintf("slipway-ca/%x", sha256.Sum256(certificate.Raw)))
		}
	}
	return names
}
