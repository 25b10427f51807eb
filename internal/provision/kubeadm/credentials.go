package kubeadm

import (
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// recordCredentials records the admin kubeconfig, and when certificates expire. It must be called within save.
// Only nodes can use the relay, so the kubeconfig of a relayed cluster has a context for each control plane instead.
func (r *run) recordCredentials(planes ...*host) {
	r.recordExpiry()
	admin, err := clientcmd.Load([]byte(planes[0].facts["kubeconfig"]))
	if err != nil || admin.Contexts[admin.CurrentContext] == nil {
		r.Log(planes[0].Host.Host, "warning: its admin.conf cannot be read, so the stored kubeconfig stays")
		return
	}
	current := admin.Contexts[admin.CurrentContext]
	config := api.NewConfig()
	config.AuthInfos[r.Cluster] = admin.AuthInfos[current.AuthInfo]
	for _, h := range planes {
		name := r.Cluster
		cluster := *admin.Clusters[current.Cluster]
		if r.want.Relayed() {
			name = r.Cluster + "@" + h.Name
			cluster.Server = "https://" + apiAddress(h.Host.Host)
			cluster.TLSServerName = "kubernetes"
		}
		config.Clusters[name] = &cluster
		config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: r.Cluster}
		if config.CurrentContext == "" {
			config.CurrentContext = name
		}
	}
	text, _ := clientcmd.Write(*config) // It has just been read.
	r.Machines.Kubeconfig = string(text)
}

// recordExpiry records when the first certificate expires, and when one is due for renewal. It must be called within
// save.
func (r *run) recordExpiry() {
	var ends, renewals []time.Time
	now := time.Now().UTC()
	for _, h := range r.pick(member) {
		end := expiry(h)
		if controlPlane(h) && !end.IsZero() {
			ends = append(ends, end)
			renewals = append(renewals, end.Add(-r.want.renewWithin()))
		}
		if c := overdueKubelet(h); c != nil {
			ends = append(ends, c.NotAfter)
			renewals = append(renewals, now)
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
