package kubeadm

import (
	"context"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/slipway-fleet/slipway/internal/provision"
)

// expiry returns when the first of a control plane's certificates expires. Renewing does nothing for a CA, so those do not count.
func expiry(h *host) (first time.Time) {
	text := []byte(h.facts["certificates"] + "\n")
	if config, err := clientcmd.Load([]byte(h.facts["kubeconfig"])); err == nil {
		for _, user := range config.AuthInfos {
			text = append(text, user.ClientCertificateData...)
		}
	}
	certificates, _ := cert.ParseCertsPEM(text) // Where there are none, none expires.
	for _, c := range certificates {
		if !c.IsCA && (first.IsZero() || c.NotAfter.Before(first)) {
			first = c.NotAfter
		}
	}
	return first
}

func expiresSoon(h *host) bool {
	end := expiry(h)
	return !end.IsZero() && time.Until(end) < provision.RenewWithin
}

func (r *run) renewCertificates(ctx context.Context) error {
	due := func(h *host) bool { return r.RenewCertificates || expiresSoon(h) }
	return r.disturbing(ctx, "renew the certificates of %s", r.pick(staying, member, controlPlane, due), func(h *host) error {
		if err := r.do(ctx, h, "renew", r.withConfig(h, nil)); err != nil {
			return err
		}
		return r.probe(ctx, h)
	})
}

// noteCredentials keeps an admin's kubeconfig, and when certificates expire. It must be called within save.
// The relay serves only nodes, so in its place the kubeconfig has a context for each control plane.
func (r *run) noteCredentials(planes ...*host) {
	admin, err := clientcmd.Load([]byte(planes[0].facts["kubeconfig"]))
	if err != nil || admin.Contexts[admin.CurrentContext] == nil {
		r.Log(planes[0].Host.Host, "warning: its admin.conf cannot be read, so the stored kubeconfig stays")
		return
	}
	current, config := admin.Contexts[admin.CurrentContext], api.NewConfig()
	config.AuthInfos[r.Cluster] = admin.AuthInfos[current.AuthInfo]
	r.Machines.CertificatesExpire = expiry(planes[0])
	for _, h := range planes {
		name, cluster := r.Cluster, *admin.Clusters[current.Cluster]
		if r.want.Relayed() {
			name, cluster.Server, cluster.TLSServerName = r.Cluster+"@"+h.Name, "https://"+apiAddress(h.Host.Host), "kubernetes"
		}
		if config.Clusters[name], config.Contexts[name] = &cluster, (&api.Context{Cluster: name, AuthInfo: r.Cluster}); config.CurrentContext == "" {
			config.CurrentContext = name
		}
		if end := expiry(h); !end.IsZero() && end.Before(r.Machines.CertificatesExpire) {
			r.Machines.CertificatesExpire = end
		}
	}
	text, _ := clientcmd.Write(*config) // It has just been read.
	r.Machines.Kubeconfig = string(text)
}
