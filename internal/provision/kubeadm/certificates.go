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

// firstToExpire returns one of some certificates in PEM, or nil. Renewing does nothing for a CA, so those do not count.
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
	return cmp.Or(firstToExpire(h.facts["certificates"]), &x509.Certificate{}).NotAfter
}

func expiresWithin(h *host, d time.Duration) bool {
	end := expiry(h)
	return !end.IsZero() && time.Until(end) < d
}

func expired(h *host) bool { return expiresWithin(h, 0) }

// interrupted reports whether a control plane may still run with certificates that have been replaced.
func interrupted(h *host) bool { return h.facts.has("renewing") }

// overdueKubelet returns a kubelet's client certificate if the kubelet has not rotated it in time, or nil.
// A kubelet does that when a tenth of its life is left, at the latest.
func overdueKubelet(h *host) *x509.Certificate {
	c := firstToExpire(h.facts["kubelet-certificate"])
	if c == nil || time.Until(c.NotAfter) > min(provision.RenewWithin, c.NotAfter.Sub(c.NotBefore)/20) {
		return nil
	}
	return c
}

// validity returns how long a new certificate lasts.
func (r *run) validity() time.Duration {
	if period, err := time.ParseDuration(r.want.Cluster.CertificateValidityPeriod); err == nil && period > 0 {
		return period
	}
	return 365 * 24 * time.Hour
}

// renewWithin returns how long before they expire certificates are due. New ones never are.
func (r *run) renewWithin() time.Duration { return min(provision.RenewWithin, r.validity()/3) }

// noteExpiry keeps when the first certificate expires, and when one is due. It must be called within save.
func (r *run) noteExpiry() {
	var ends, renewals []time.Time
	now := time.Now().UTC()
	for _, h := range r.pick(member) {
		if end := expiry(h); controlPlane(h) && !end.IsZero() {
			ends, renewals = append(ends, end), append(renewals, end.Add(-r.renewWithin()))
		}
		if c := overdueKubelet(h); c != nil {
			ends, renewals = append(ends, c.NotAfter), append(renewals, now)
		}
		if interrupted(h) {
			renewals = append(renewals, now)
		}
	}
	if len(ends) > 0 {
		r.Machines.CertificatesExpire = slices.MinFunc(ends, time.Time.Compare)
		r.Machines.RenewAt = slices.MinFunc(renewals, time.Time.Compare)
	}
}

// renewOnly renews what is due and changes nothing else, since nobody has approved its task. A host that is down holds up no other.
func (r *run) renewOnly(ctx context.Context) error {
	for _, h := range r.hosts {
		h.gone = !h.Known // It has never joined.
	}
	var unreachable error
	err := r.Step("check the hosts", func() error {
		unreachable = r.survey(ctx)
		if len(r.pick(member, controlPlane)) == 0 {
			return errors.Join(unreachable, errors.New("no host that can be reached is a control plane of the cluster"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(r.renewCertificates(ctx), unreachable)
}

// renewExpired brings the API back for the phases that need it. A failure stops none of those, as one may fix its cause.
func (r *run) renewExpired(ctx context.Context) error {
	planes := r.pick(member, controlPlane, func(h *host) bool { return expired(h) || interrupted(h) })
	kubelets := r.pick(member, func(h *host) bool { return overdueKubelet(h) != nil })
	if len(planes)+len(kubelets) == 0 {
		return nil
	}
	if err := r.renew(ctx, planes, kubelets); err != nil {
		r.Log("", "warning: %v", err)
	}
	return ctx.Err()
}

// renewCertificates renews those that are due, or those of all control planes if the task asks for that.
func (r *run) renewCertificates(ctx context.Context) error {
	planes := r.pick(member, controlPlane, func(h *host) bool {
		return r.RenewCertificates && !h.renewed || interrupted(h) || expiresWithin(h, r.renewWithin())
	})
	return r.renew(ctx, planes, r.pick(member, func(h *host) bool { return overdueKubelet(h) != nil }))
}

// renew needs no API server until all certificates that have expired are replaced: etcd has
// no majority before that, and a kubelet whose own has expired starts no static pod.
func (r *run) renew(ctx context.Context, planes, kubelets []*host) error {
	if len(r.pick(member, controlPlane)) == 0 { // Nothing has the CA.
		return nil
	}
	var errs []error
	down := slices.DeleteFunc(slices.Clone(planes), not(expired))
	for _, h := range down {
		errs = append(errs, r.Step("replace the expired certificates of "+h.String(), func() error { return r.writeCertificates(ctx, h) }))
	}
	for _, h := range kubelets {
		errs = append(errs, r.Step("renew the kubelet's certificate on "+h.String(), func() error { return r.renewKubelet(ctx, h) }))
	}
	// One that has failed before goes first, and a failure stops the others for as long as those can wait.
	planes = slices.Concat(slices.DeleteFunc(slices.Clone(planes), not(interrupted)), slices.DeleteFunc(slices.Clone(planes), interrupted))
	var failed bool
	for _, h := range planes {
		if failed && !expiresWithin(h, r.renewWithin()/4) && !slices.Contains(down, h) {
			continue
		}
		err := r.Step("renew the certificates of "+h.String(), func() error { return r.renewControlPlane(ctx, h, slices.Contains(down, h)) })
		errs, failed = append(errs, err), failed || err != nil
	}
	errs = append(errs, r.save(ctx, func() { r.noteCredentials(r.pick(member, controlPlane)...) }))
	return errors.Join(errs...)
}

func (r *run) writeCertificates(ctx context.Context, h *host) error {
	if err := r.do(ctx, h, "renew", remote.Values{"kubeadm.yaml": r.signingConfig(h)}); err != nil {
		return err
	}
	if err := r.probe(ctx, h); err != nil {
		return err
	}
	if expiresWithin(h, r.renewWithin()) {
		return fmt.Errorf("one still expires on %s; check the host's clock, and that it has the keys of the CAs", expiry(h).Format(time.DateOnly))
	}
	return nil
}

func (r *run) renewControlPlane(ctx context.Context, h *host, hadExpired bool) error {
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

func (r *run) renewKubelet(ctx context.Context, h *host) error {
	signer := r.leader()
	answers, err := r.script(ctx, signer, "sign-kubelet", remote.Values{"kubeadm.yaml": r.signingConfig(signer), "node": h.Name})
	if err != nil {
		return fmt.Errorf("sign it on %s: %w", signer, err)
	}
	if err := r.do(ctx, h, "renew-kubelet", remote.Values{"kubeconfig": answers["kubeconfig"]}); err != nil {
		return err
	}
	return r.probe(ctx, h)
}

// signingConfig has only what kubeadm needs to sign certificates, so that no other setting of a failed change stands in the way.
func (r *run) signingConfig(h *host) string {
	cluster := cmp.Or(r.built, r.want).Cluster
	settings := object{
		"kubernetesVersion": "v" + cmp.Or(strings.TrimPrefix(h.facts["kubeadm"], "v"), r.want.Version), "clusterName": cluster.ClusterName,
		"controlPlaneEndpoint": cluster.ControlPlaneEndpoint, "certificateValidityPeriod": r.validity().String(),
	}
	if cluster.EncryptionAlgorithm != "" {
		settings["encryptionAlgorithm"] = cluster.EncryptionAlgorithm
	}
	own := object{"localAPIEndpoint": object{"advertiseAddress": h.Address}, "nodeRegistration": object{"name": h.Name}}
	return yamlOf(documentOf(kubeadmAPI, "InitConfiguration", nil, own), documentOf(kubeadmAPI, "ClusterConfiguration", nil, settings))
}
