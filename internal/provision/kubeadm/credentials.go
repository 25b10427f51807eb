package kubeadm

import (
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// noteCredentials keeps an admin's kubeconfig, and when certificates expire. It must be called within save.
// The relay serves only nodes, so in its place the kubeconfig has a context for each control plane.
func (r *run) noteCredentials(planes ...*host) {
	r.noteExpiry()
	admin, err := clientcmd.Load([]byte(planes[0].facts["kubeconfig"]))
	if err != nil || admin.Contexts[admin.CurrentContext] == nil {
		r.Log(planes[0].Host.Host, "warning: its admin.conf cannot be read, so the stored kubeconfig stays")
		return
	}
	current, config := admin.Contexts[admin.CurrentContext], api.NewConfig()
	config.AuthInfos[r.Cluster] = admin.AuthInfos[current.AuthInfo]
	for _, h := range planes {
		name, cluster := r.Cluster, *admin.Clusters[current.Cluster]
		if r.want.Relayed() {
			name, cluster.Server, cluster.TLSServerName = r.Cluster+"@"+h.Name, "https://"+apiAddress(h.Host.Host), "kubernetes"
		}
		if config.Clusters[name], config.Contexts[name] = &cluster, (&api.Context{Cluster: name, AuthInfo: r.Cluster}); config.CurrentContext == "" {
			config.CurrentContext = name
		}
	}
	text, _ := clientcmd.Write(*config) // It has just been read.
	r.Machines.Kubeconfig = string(text)
}
