package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// VerifyWebhook reports whether a request comes from someone who has the secret. An empty secret verifies nothing.
// GitHub and Gitea sign the body. GitLab sends its secret token as it is, and signs with its signing token.
// Most of those can be replayed, so a webhook is only a reason to look at the repository.
func VerifyWebhook(header http.Header, body []byte, secret string) bool {
	if secret == "" {
		return false
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := hex.EncodeToString(mac.Sum(nil))
	if equal(header.Get("X-Hub-Signature-256"), "sha256="+signature) ||
		equal(header.Get("X-Gitea-Signature"), signature) ||
		equal(header.Get("X-Gitlab-Token"), secret) {
		return true
	}
	standard, err := standardwebhooks.NewWebhook(secret)
	return err == nil && standard.Verify(body, header) == nil
}

// equal compares digests, so that its time does not even tell a length.
func equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}
