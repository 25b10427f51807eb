package kubeadm

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// renewer renews the certificates of control planes and kubelets.
type renewer struct {
	*run
}

// firstToExpire returns the certificate in a PEM bundle that expires first, or nil. It ignores CAs, which are never
// renewed.
func firstToExpire(text string) (first *x509.Certificate) {
	certificates, _ := cert.ParseCertsPEM([]byte(text + "\n")) // Where there are none, none expires.
	for _, c := range certificates {
		if !c.IsCA && (first == nil || c.NotAfter.Before(first.NotAfter)) {
			first = c
		}
	}
	return first
}

// expiry returns when the first of a control plane's certificates expires, or zero if it has none.
func expiry(h *host) time.Time {
	first := firstToExpire(h.facts["certificates"])
	if first == nil {
		return time.Time{}
	}
	return first.NotAfter
}

func expiresWithin(h *host, d time.Duration) bool {
	end := expiry(h)
	return !end.IsZero() && time.Until(end) < d
}

func expired(h *host) bool { return expiresWithin(h, 0) }

// interrupted reports whether a control plane may still run with certificates that have been replaced.
func interrupted(h *host) bool { return h.facts.has("renewing") }

// overdueKubelet returns a kubelet's client certificate if the kubelet has not rotated it in time, or nil.
// A kubelet rotates it at the latest when a tenth of its lifetime is left.
func overdueKubelet(h *host) *x509.Certificate {
	c := firstToExpire(h.facts["kubelet-certificate"])
	if c == nil || time.Until(c.NotAfter) > min(provision.RenewWithin, c.NotAfter.Sub(c.NotBefore)/20) {
		return nil
	}
	return c
}

func hasOverdueKubelet(h *host) bool { return overdueKubelet(h) != nil }

// renewOnly renews what is due and changes nothing else, since nobody has approved its task. A host that is down does
// not block the others.
func (r renewer) renewOnly(ctx context.Context) error {
	for _, h := range r.hosts {
		h.gone = !h.Known // It has never joined.
	}
	var unreachable error
	err := r.Step("check the hosts", func() error {
		unreachable = r.connectHosts(ctx)
		if len(r.pick(member, controlPlane)) == 0 {
			return errors.Join(unreachable, errors.New("no host that can be reached is a control plane of the cluster"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = r.renewCertificates(ctx)
	return errors.Join(err, unreachable)
}

// renewExpired restores the API for the phases that need it. A failure is only logged, since a later phase may fix its
// cause.
func (r renewer) renewExpired(ctx context.Context) error {
	planes := r.pick(member, controlPlane, func(h *host) bool { return expired(h) || interrupted(h) })
	kubelets := r.pick(member, hasOverdueKubelet)
	if len(planes)+len(kubelets) == 0 {
		return nil
	}
	if err := r.renew(ctx, planes, kubelets); err != nil {
		r.Log("", "warning: %v", err)
	}
	return ctx.Err()
}

// renewCertificates renews the certificates that are due, or those of all control planes if the task asks for that.
func (r renewer) renewCertificates(ctx context.Context) error {
	planes := r.pick(member, controlPlane, func(h *host) bool {
		return r.RenewCertificates && !h.renewed || interrupted(h) || expiresWithin(h, r.want.renewWithin())
	})
	return r.renew(ctx, planes, r.pick(member, hasOverdueKubelet))
}

// renew renews the certificates of some control planes and kubelets, and returns the errors of all hosts.
// It needs no API server until all expired certificates are replaced: etcd has no quorum before that, and a kubelet
// with an expired certificate starts no static pod.
func (r renewer) renew(ctx context.Context, planes, kubelets []*host) error {
	if len(r.pick(member, controlPlane)) == 0 { // Nothing has the CA.
		return nil
	}
	var errs []error
	down := filter(planes, expired)
	for _, h := range down {
		err := r.Step("replace the expired certificates of "+h.String(), func() error {
			return r.writeCertificates(ctx, h)
		})
		errs = append(errs, err)
	}
	for _, h := range kubelets {
		err := r.Step("renew the kubelet's certificate on "+h.String(), func() error { return r.renewKubelet(ctx, h) })
		errs = append(errs, err)
	}
	// A host that has failed before goes first. After a failure, hosts whose certificates are not urgent are skipped.
	planes = slices.Concat(filter(planes, interrupted), filter(planes, not(interrupted)))
	var failed bool
	for _, h := range planes {
		if failed && !expiresWithin(h, r.want.renewWithin()/4) && !slices.Contains(down, h) {
			continue
		}
		err := r.Step("renew the certificates of "+h.String(), func() error {
			return r.renewControlPlane(ctx, h, slices.Contains(down, h))
		})
		if err != nil {
			errs = append(errs, err)
			failed = true
		}
	}
	errs = append(errs, r.save(ctx, func() { r.recordCredentials(r.pick(member, controlPlane)...) }))
	return errors.Join(errs...)
}

// writeCertificates has kubeadm write new certificates to a control plane's disk. Its components do not load them yet.
func (r renewer) writeCertificates(ctx context.Context, h *host) error {
	if err := r.do(ctx, h, "renew", remote.Values{"kubeadm.yaml": r.signingConfig(h)}); err != nil {
		return err
	}
	if err := r.probe(ctx, h); err != nil {
		return err
	}
	if expiresWithin(h, r.want.renewWithin()) {
		return fmt.Errorf("one still expires on %s; check the host's clock, and that it has the keys of the CAs",
			expiry(h).Format(time.DateOnly))
	}
	return nil
}

// renewControlPlane writes new certificates, unless renew has just done so, and makes the components load them.
func (r renewer) renewControlPlane(ctx context.Context, h *host, hadExpired bool) error {
	values := remote.Values{}
	if hadExpired || interrupted(h) {
		values["expired"] = ""
	}
	if !hadExpired || expired(h) {
		if err := r.writeCertificates(ctx, h); err != nil {
			return err
		}
	}
	if err := r.do(ctx, h, "load-certificates", values); err != nil {
		return err
	}
	h.renewed = true
	return r.probe(ctx, h)
}

// renewKubelet has the leader sign a client certificate for a kubelet, and installs it.
func (r renewer) renewKubelet(ctx context.Context, h *host) error {
	signer := r.leader()
	values := remote.Values{"kubeadm.yaml": r.signingConfig(signer), "node": h.Name}
	answers, err := r.script(ctx, signer, "sign-kubelet", values)
	if err != nil {
		return fmt.Errorf("sign it on %s: %w", signer, err)
	}
	if err := r.do(ctx, h, "renew-kubelet", remote.Values{"kubeconfig": answers["kubeconfig"]}); err != nil {
		return err
	}
	return r.probe(ctx, h)
}

// signingConfig has only what kubeadm needs to sign certificates, so that a bad setting of a failed change cannot block
// a renewal.
func (r renewer) signingConfig(h *host) string {
	cluster := cmp.Or(r.built, r.want.Blueprint).Cluster
	settings := object{
		"kubernetesVersion":         "v" + cmp.Or(strings.TrimPrefix(h.facts["kubeadm"], "v"), r.want.Version),
		"clusterName":               cluster.ClusterName,
		"controlPlaneEndpoint":      cluster.ControlPlaneEndpoint,
		"certificateValidityPeriod": r.want.validity().String(),
	}
	if cluster.EncryptionAlgorithm != "" {
		settings["encryptionAlgorithm"] = cluster.EncryptionAlgorithm
	}
	own := object{"localAPIEndpoint": object{"advertiseAddress": h.Address}, "nodeRegistration": object{"name": h.Name}}
	return yamlOf(
		documentOf(kubeadmAPI, "InitConfiguration", nil, own),
		documentOf(kubeadmAPI, "ClusterConfiguration", nil, settings),
	)
}
