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
	// caSecret holds the CA bundle that the agent has fetched, under the client's TrustID.
	caSecret         = "slipway-agent-server-ca"
	caUpdateInterval = 10 * time.Minute
)

// errNoNamespace is usual for an agent outside its cluster, which creates the namespace with its first release.
var errNoNamespace = errors.New("the agent's namespace is not there yet")

// caUpdater keeps the certificates that verify the server up to date, so that replacing them does not lock the agent out.
type caUpdater struct {
	Config
	// inUse is the bundle that the client has, and stored the one in the cluster.
	inUse, stored []byte
}

// load uses the bundle that an earlier agent has stored for the same server and the same configured CA.
func (u *caUpdater) load(ctx context.Context) error {
	id := u.Server.TrustID()
	if id == "" {
		return nil
	}
	secret, err := u.Cluster.Core.Secrets(u.ownNamespace()).Get(ctx, caSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the Secret %s/%s: %w", u.ownNamespace(), caSecret, err)
	}
	bundle := secret.Data[id]
	if u.Server.Trust(bundle) == nil { // A bundle that is missing or damaged is fetched again.
		u.inUse = bundle
		u.stored = bundle
	}
	return nil
}

// run updates the bundle until the context ends. It returns at once if the client has no CA of its own.
func (u *caUpdater) run(ctx context.Context) error {
	if u.Server.TrustID() == "" {
		return nil
	}
	for ctx.Err() == nil {
		u.updateWithRetries(ctx)
		sleep(ctx, caUpdateInterval)
	}
	return ctx.Err()
}

func (u *caUpdater) updateWithRetries(ctx context.Context) {
	backoff := newBackoff(maxReconnectDelay)
	for attempt := 1; ; attempt++ {
		err := u.update(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if attempt == 1 && !errors.Is(err, errNoNamespace) {
			u.Log.Warn("cannot update the server's CA; the one before stays in use", "error", err)
		}
		sleep(ctx, backoff.Step())
	}
}

// update fetches the server's current bundle, uses it, and stores it in the cluster.
func (u *caUpdater) update(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	bundle, err := u.Server.Agent().CurrentCA(ctx)
	if err != nil {
		return fmt.Errorf("fetch the CA bundle: %w", err)
	}
	if len(bundle) == 0 {
		return nil
	}
	if !bytes.Equal(bundle, u.inUse) {
		if err := u.Server.Trust(bundle); err != nil {
			return fmt.Errorf("use the CA bundle: %w", err)
		}
		u.inUse = bundle
	}
	if bytes.Equal(bundle, u.stored) {
		return nil
	}
	namespace := u.ownNamespace()
	secret := corev1apply.Secret(caSecret, namespace).WithData(map[string][]byte{u.Server.TrustID(): bundle})
	_, err = u.Cluster.Core.Secrets(namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true})
	if apierrors.IsNotFound(err) {
		return errNoNamespace
	}
	if err != nil {
		return fmt.Errorf("write the Secret %s/%s: %w", namespace, caSecret, err)
	}
	u.stored = bundle
	return nil
}
