package kubeadm

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// registryHost returns the host that containerd calls for a registry, and looks credentials up by.
func registryHost(name string) string {
	dockerHub := []string{
		"docker.io", "index.docker.io", "registry.docker.io", "hub.docker.com", "registry.hub.docker.com",
	}
	if slices.Contains(dockerHub, name) {
		return "registry-1.docker.io"
	}
	return name
}

// registryFiles adds the registries' settings to containerd's table for images, and returns the files that those refer
// to.
func registryFiles(want *blueprint.Blueprint, images table) map[string]file {
	for _, name := range slices.Sorted(maps.Keys(want.Registry.Auths)) {
		login := table{"auth": want.Registry.Auths[name]} // Replace the table: a username in it would take precedence.
		within(images, "registry", "configs", registryHost(name))["auth"] = login
		if registryHost(name) != name && name != "docker.io" &&
			strings.HasPrefix(want.Cluster.ImageRepository, name+"/") {
			within(images, "registry", "configs", name)["auth"] = login
		}
	}
	files := map[string]file{}
	if !want.Registry.Plain && want.Registry.CA == "" {
		return files
	}
	registry := within(images, "registry")
	folders, _ := registry["config_path"].(string)
	folders = cmp.Or(folders, "/etc/containerd/certs.d")
	registry["config_path"] = folders
	root := strings.Split(folders, ":")[0]
	name := strings.Split(want.Cluster.ImageRepository, "/")[0]
	own := takeInlineRegistries(registry)
	for _, other := range own.names() {
		folder := strings.Replace(other, "*", "_default", 1)
		files[path.Join(root, folder, "hosts.toml")] = plain(own.hostsFile(other))
	}
	folder := path.Join(root, name)
	host := name
	if name == "docker.io" {
		host = registryHost(name)
	}
	server := "https://" + host
	entry := own.access(host)
	if want.Registry.Plain {
		server = "http://" + host
	} else {
		entry["ca"] = folder + "/ca.crt"
		files[folder+"/ca.crt"] = plain(want.Registry.CA)
	}
	entry["capabilities"] = []string{"pull", "resolve"}
	hosts := own.mirrorTables(name, server) + hostTable(server, entry)
	files[folder+"/hosts.toml"] = plain(tomlOf(table{"server": server}) + "\n[host]\n" + hosts)
	return files
}

func tomlOf(t table) string {
	text, _ := toml.Marshal(t) // It holds only what was read from TOML.
	return string(text)
}

// hostTable encodes one host of a hosts.toml. They are encoded one by one, because containerd tries them in order and a
// map has none.
func hostTable(address string, entry table) string {
	return strings.TrimPrefix(tomlOf(table{"host": table{address: entry}}), "[host]\n")
}

// inlineRegistries are a host's own mirrors and TLS settings in config.toml, by registry. containerd refuses them
// beside config_path.
type inlineRegistries struct{ mirrors, tls table }

// takeInlineRegistries removes the mirrors and TLS settings from containerd's registry table, and returns them.
func takeInlineRegistries(registry table) inlineRegistries {
	own := inlineRegistries{tls: table{}}
	own.mirrors, _ = registry["mirrors"].(table)
	if len(own.mirrors) > 0 {
		delete(registry, "mirrors")
	}
	configs, _ := registry["configs"].(table)
	for host := range configs {
		if tls, ok := within(configs, host)["tls"]; ok {
			own.tls[host] = tls
			delete(within(configs, host), "tls")
		}
	}
	return own
}

// names returns the registries that need a hosts.toml, as images name them.
func (own inlineRegistries) names() []string {
	names := slices.Concat(slices.Collect(maps.Keys(own.mirrors)), slices.Collect(maps.Keys(own.tls)))
	if own.tls[registryHost("docker.io")] != nil {
		names = append(names, "docker.io")
	}
	return names
}

// access returns the TLS settings of a host, in the form of hosts.toml.
func (own inlineRegistries) access(host string) table {
	tls, _ := own.tls[host].(table)
	text := func(key string) string {
		value, _ := tls[key].(string)
		return value
	}
	entry := table{}
	if text("ca_file") != "" {
		entry["ca"] = text("ca_file")
	}
	if text("cert_file") != "" {
		entry["client"] = [][]string{{text("cert_file"), text("key_file")}}
	}
	if tls["insecure_skip_verify"] == true {
		entry["skip_verify"] = true
	}
	return entry
}

// hostsFile returns a registry's hosts.toml. After the mirrors, containerd tries the registry itself.
func (own inlineRegistries) hostsFile(name string) string {
	host := name
	if name == "docker.io" {
		host = registryHost(name)
	}
	return tomlOf(own.access(host)) + "\n[host]\n" + own.mirrorTables(name, "")
}

// mirrorTables encodes the host tables of a registry's mirrors, except the one at the given address.
func (own inlineRegistries) mirrorTables(name, except string) (text string) {
	mirror, found := own.mirrors[name].(table)
	if !found {
		mirror, _ = own.mirrors["*"].(table)
	}
	endpoints, _ := mirror["endpoint"].([]any)
	seen := []string{except}
	for _, endpoint := range endpoints {
		address, err := endpointURL(fmt.Sprint(endpoint))
		if err != nil || slices.Contains(seen, address.String()) { // containerd could not use it before either.
			continue
		}
		entry := own.access(address.Host)
		entry["capabilities"] = []string{"pull", "resolve"}
		if address.Path != "" { // An endpoint's path takes the place of /v2.
			entry["override_path"] = true
		}
		seen = append(seen, address.String())
		text += hostTable(address.String(), entry)
	}
	return text
}

// endpointURL reads a mirror's address as containerd does: without a scheme, only loopback is plain HTTP.
func endpointURL(endpoint string) (*url.URL, error) {
	endpoint = strings.TrimSuffix(endpoint, "/")
	if strings.Contains(endpoint, "://") {
		return url.Parse(endpoint)
	}
	address, err := url.Parse("https://" + endpoint)
	if err != nil {
		return nil, err
	}
	if address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback() {
		address.Scheme = "http"
	}
	return address, nil
}
