package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/riverqueue/river"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/slipway-fleet/slipway/internal/server/events"
)

const deliveryTimeout = 20 * time.Second

// Webhooks is where events go. They are signed as Standard Webhooks describes.
type Webhooks struct {
	URLs   []string
	signer *standardwebhooks.Webhook
}

// NewWebhooks checks the endpoints and their secret. A secret that starts with whsec_ is base64 from there on.
func NewWebhooks(urls []string, secret string) (w Webhooks, err error) {
	const minSecretLength = 16
	for i, text := range urls {
		if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return w, fmt.Errorf("webhook %d is not an http or https URL", i+1) // The URL may hold a token.
		}
	}
	w.URLs = urls
	switch {
	case len(urls) == 0:
	case len(secret) < minSecretLength:
		err = fmt.Errorf("webhooks are signed, so they need a secret of at least %d characters in SLIPWAY_WEBHOOK_SECRET", minSecretLength)
	case strings.HasPrefix(secret, "whsec_"):
		if w.signer, err = standardwebhooks.NewWebhook(secret); err != nil {
			err = errors.New("the webhook secret starts with whsec_, but is not base64 from there on")
		}
	default:
		w.signer, err = standardwebhooks.NewWebhookRaw([]byte(secret))
	}
	return w, err
}

type webhookWorker struct {
	river.WorkerDefaults[events.WebhookJob]
	Config
	client *http.Client
	busy   receivers
}

func newWebhookWorker(config Config) *webhookWorker {
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &webhookWorker{Config: config, busy: newReceivers(len(config.Webhooks.URLs)), client: &http.Client{CheckRedirect: noRedirects}}
}

func (w *webhookWorker) Work(ctx context.Context, job *river.Job[events.WebhookJob]) error {
	i := slices.IndexFunc(w.Webhooks.URLs, func(url string) bool { return w.Services.DB.Key().Digest([]byte(url)) == job.Args.Endpoint })
	if i < 0 {
		return river.JobCancel(errors.New("the server no longer has this webhook"))
	}
	if !w.busy.tryAcquire(i) {
		return river.JobSnooze(busyDelay(job.CreatedAt)) // It does not count as an attempt.
	}
	defer w.busy.release(i)
	request, err := w.request(ctx, w.Webhooks.URLs[i], job.Args)
	if err != nil {
		return err
	}
	if err = w.send(request); err != nil {
		w.Log.Warn("cannot deliver a webhook", "host", request.URL.Host, "event", job.Args.ID, "attempt", job.Attempt, "of", job.MaxAttempts, "error", err)
	}
	return err
}

func (w *webhookWorker) request(ctx context.Context, endpoint string, job events.WebhookJob) (*http.Request, error) {
	body, err := w.Services.DB.Box.Open(job.Place(), job.Sealed)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := w.Webhooks.signer.Sign(job.ID, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, job.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

// send returns no error that quotes the URL, because River stores errors in the clear.
func (w *webhookWorker) send(request *http.Request) error {
	response, err := w.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // Only the status matters.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the endpoint answers %d", response.StatusCode)
	}
	return nil
}
