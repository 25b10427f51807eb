package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestAWebhookVerifiesOnlyWithItsSecretAndBody(t *testing.T) {
	t.Parallel()
	sign := func(key, text string) []byte {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	const body, secret = `{"ref": "main"}`, "whsec_c2VjcmV0"
	for name, headerOf := range map[string]func(secret string) http.Header{
		"GitHub": func(secret string) http.Header {
			return http.Header{"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(sign(secret, body))}}
		},
		"Gitea": func(secret string) http.Header {
			return http.Header{"X-Gitea-Signature": {hex.EncodeToString(sign(secret, body))}}
		},
		"GitLab's secret token": func(secret string) http.Header { return http.Header{"X-Gitlab-Token": {secret}} },
		"GitLab's signing token": func(secret string) http.Header {
			key := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")))(t)
			now := strconv.FormatInt(time.Now().Unix(), 10)
			signature := base64.StdEncoding.EncodeToString(sign(string(key), "1."+now+"."+body))
			return http.Header{"Webhook-Id": {"1"}, "Webhook-Timestamp": {now}, "Webhook-Signature": {"v1," + signature}}
		},
	} {
		same(t, name, VerifyWebhook(headerOf(secret), []byte(body), secret), true)
		same(t, name+" with another secret", VerifyWebhook(headerOf("whsec_b3RoZXIh"), []byte(body), secret), false)
		same(t, name+" with no secret", VerifyWebhook(headerOf(""), []byte(body), ""), false)
		same(t, name+" with another body", VerifyWebhook(headerOf(secret), []byte("{}"), secret), name == "GitLab's secret token")
	}
	same(t, "no header", VerifyWebhook(http.Header{}, []byte(body), secret), false)
}
