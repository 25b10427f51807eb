package syncer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
)

// The replicas share authorities in a Secret. A new one is made halfway through the last one's life, and signs only once every CRD has long trusted it.
const (
	authoritySecret = "slipway-operator-webhook"
	authorityKey    = "authorities.json"
	authorityDays   = 365
	day             = 24 * time.Hour
)

type authority struct {
	Made  time.Time         `json:"made"`
	Parts map[string]string `json:"parts"`
}

// identity is one replica's certificate, which never leaves its memory, with all authorities as PEM.
type identity struct {
	certificate    tls.Certificate
	signer, bundle string
}

func (w *webhook) renew(ctx context.Context) error {
	var all []authority
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() (err error) {
		all, err = w.authorities(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("keep the Secret %s/%s: %w", w.namespace, authoritySecret, err)
	}
	signer, next := all[0], &identity{}
	for _, a := range all {
		next.bundle += a.Parts[render.PartCertificate]
		if time.Since(a.Made) > day {
			signer = a
		}
	}
	next.signer = signer.Parts[render.PartCertificate]
	old := w.identity.Load()
	if old != nil && old.signer == next.signer && old.bundle == next.bundle {
		return nil
	}
	request := render.Request{
		Kind:       "certificate",
		CommonName: "Slipway operator",
		Days:       authorityDays,
		Issuer:     signer.Parts,
		DNSNames:   []string{w.host()},
	}
	if net.ParseIP(w.host()) != nil {
		request.DNSNames, request.IPAddresses = nil, request.DNSNames
	}
	parts, err := generate.Value(request)
	if err != nil {
		return fmt.Errorf("issue the webhook's certificate: %w", err)
	}
	next.certificate, err = tls.X509KeyPair([]byte(parts[render.PartCertificate]), []byte(parts[render.PartPrivateKey]))
	if err != nil {
		return fmt.Errorf("load the webhook's certificate: %w", err)
	}
	w.identity.Store(next)
	w.kindQueue.Add("")
	return nil
}

// authorities returns those that are valid, the oldest first, after making one if that is due.
func (w *webhook) authorities(ctx context.Context) (all []authority, err error) {
	secrets := w.cluster.Core.Secrets(w.namespace)
	secret, err := secrets.Get(ctx, authoritySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: authoritySecret}}
	} else if err != nil {
		return nil, err
	} else if err := json.Unmarshal(secret.Data[authorityKey], &all); err != nil {
		return nil, fmt.Errorf("%s cannot be read; delete the Secret, and it is made anew", authorityKey)
	}
	all = slices.DeleteFunc(all, func(a authority) bool { return time.Since(a.Made) > (authorityDays-1)*day })
	if len(all) > 0 && time.Since(all[len(all)-1].Made) < authorityDays/2*day {
		return all, nil
	}
	parts, err := generate.Value(
		render.Request{Kind: "ca", CommonName: "Slipway operator " + time.Now().UTC().Format(time.RFC3339), Days: authorityDays},
	)
	if err != nil {
		return nil, err
	}
	all = append(all, authority{time.Now().UTC(), parts})
	text, _ := json.Marshal(all) // It holds only text.
	secret.Data = map[string][]byte{authorityKey: text}
	if secret.UID == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return all, err
}
