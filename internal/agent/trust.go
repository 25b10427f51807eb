package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/slipway-fleet/slipway/internal/kube"
)

const (
	// trustSecret holds the CA bundle that the agent has learned, under the client's TrustID.
	trustSecret = "slipway-agent-server-ca"
	learnEvery  = 10 * time.Minute
)

// errNoNamespace is usual for an agent outside its cluster, which makes the namespace with its first release.
var errNoNamespace = errors.New("the agent's namespace is not there yet")

// trust keeps up with the certificates that verify the server, so that replacing the configured ones does not lock the agent out.
type trust struct {
	Config
	// inUse is the bundle that the client has, and stored the one in the cluster.
	inUse, stored []byte
}

// load takes up what an earlier agent has learned of the same server, with the same configured CA.
func (t *trust) load(ctx context.Context) error {
	id := t.Server.TrustID()
	if id == "" {
		return nil
	}
	secret, err := t.Cluster.Core.Secrets(t.ownNamespace()).Get(ctx, trustSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the Secret %s/%s: %w", t.ownNamespace(), trustSecret, err)
	}
	if bundle := secret.Data[id]; t.Server.Trust(bundle) == nil { // Otherwise it is learned again.
		t.inUse, t.stored = bundle, bundle
	}
	return nil
}

// follow learns until the context ends.
func (t *trust) follow(ctx context.Context) error {
	if t.Server.TrustID() == "" {
		return nil
	}
	for failures := 0; ctx.Err() == nil; {
		err := t.learn(ctx)
		if err == nil {
			failures = 0
			sleep(ctx, learnEvery)
			continue
		}
		failures++
		if failures == 1 && ctx.Err() == nil && !errors.Is(err, errNoNamespace) {
			t.Log.Warn("cannot update the server's CA; the one before stays in use", "error", err)
		}
		sleep(ctx, backoff(failures, longestReconnect))
	}
	return ctx.Err()
}

func (t *trust) learn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	bundle, err := t.Server.Agent().CurrentCA(ctx)
	if err != nil || len(bundle) == 0 {
		return err
	}
	if !bytes.Equal(bundle, t.inUse) {
		if err := t.Server.Trust(bundle); err != nil {
			return err
		}
		t.inUse = bundle
	}
	if bytes.Equal(bundle, t.stored) {
		return nil
	}
	secret := corev1apply.Secret(trustSecret, t.ownNamespace()).WithData(map[string][]byte{t.Server.TrustID(): bundle})
	_, err = t.Cluster.Core.Secrets(t.ownNamespace()).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true})
	if apierrors.IsNotFound(err) {
		return errNoNamespace
	}
	if err != nil {
		return fmt.Errorf("write the Secret %s/%s: %w", t.ownNamespace(), trustSecret, err)
	}
	t.stored = bundle
	return nil
}
