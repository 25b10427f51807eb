package kubeadm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// file is a file that the driver manages on a host.
type file struct {
	// mode is octal with no leading zero, as stat prints it.
	mode, content string
}

func plain(content string) file { return file{"644", content} }

// kubeletUnit is for hosts that are installed from a bundle. The packages include their own unit.
const kubeletUnit = `[Unit]
Description=Kubernetes' node agent
After=network-online.target containerd.service
Wants=network-online.target
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`

const (
	serversFile = "/etc/slipway/api-servers"
	relayUnit   = `[Unit]
Description=Slipway's relay to the control planes
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
ExecStart=` + relayProgram + ` relay --listen ` + blueprint.RelayAddress + ` --servers-file ` + serversFile + ` --ca-file /etc/kubernetes/pki/ca.crt
User=nobody
NoNewPrivileges=yes
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
`
)

func apiAddress(address string) string { return net.JoinHostPort(address, "6443") }

var timeSource = regexp.MustCompile(`(?m)^\s*(pool|server|sourcedir)\s.*\n?`)

// files returns what a host should have, by path.
func (in installer) files(h *host) (map[string]file, error) {
	want := in.want.Blueprint
	pause := cmp.Or(in.state.Sandbox, h.facts["pause"])
	files, err := containerdFiles(want, h.facts["containerd.toml"], pause, in.state.StandardCNI)
	if err != nil {
		return nil, err
	}
	// With a leading "-", a setting that the kernel lacks is no error.
	sysctls := map[string]string{"net.ipv4.ip_forward": "1", "-net.bridge.bridge-nf-call-iptables": "1"}
	for _, subnet := range want.Subnets() {
		if subnet.Addr().Is6() {
			sysctls["net.ipv6.conf.all.forwarding"] = "1"
			sysctls["-net.bridge.bridge-nf-call-ip6tables"] = "1"
		}
	}
	maps.Copy(sysctls, want.Node.Sysctls)
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(sysctls)) {
		settings = append(settings, name+" = "+sysctls[name])
	}
	files["/etc/sysctl.d/90-slipway.conf"] = plain(lines(settings...))
	modules := append([]string{"overlay", "br_netfilter"}, want.Node.KernelModules...)
	files["/etc/modules-load.d/slipway.conf"] = plain(lines(modules...))
	if want.Packages.Bundle {
		files["/etc/systemd/system/kubelet.service"] = plain(kubeletUnit)
	}
	if want.Kubelet["failSwapOn"] != false {
		files["/etc/systemd/system/kubelet.service.d/20-slipway-swap.conf"] = plain("[Service]\nExecStartPre=-/sbin/swapoff -a\n")
	}
	if want.Relayed() {
		files["/etc/systemd/system/slipway-relay.service"] = plain(relayUnit)
		files[serversFile] = plain(lines(in.apiServers(h)...))
	}
	switch {
	case len(want.NTP) == 0:
	case h.facts.has("chrony"):
		rest := timeSource.ReplaceAllString(h.facts["chrony.conf"], "")
		files[h.facts["chrony"]] = plain(rest + "\nserver " + strings.Join(want.NTP, " iburst\nserver ") + " iburst\n")
	default:
		files["/etc/systemd/timesyncd.conf.d/slipway.conf"] = plain("[Time]\nNTP=" + strings.Join(want.NTP, " ") + "\n")
	}
	for _, own := range want.Node.Files {
		mode, _ := strconv.ParseUint(cmp.Or(own.Mode, "644"), 8, 32) // The blueprint has checked it.
		files[own.Path] = file{strconv.FormatUint(mode, 8), own.Content}
	}
	return files, nil
}

// apiServers returns the API servers for a host's relay. A control plane lists itself first.
func (in installer) apiServers(h *host) (addresses []string) {
	for _, other := range append([]*host{h}, in.hosts...) {
		address := apiAddress(other.Address)
		serves := controlPlane(other) && other.Address != "" && (staying(other) || other.member)
		if serves && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// misconfigured names the first file or setting of a host that differs from the desired state, or returns "".
func (in installer) misconfigured(h *host, files map[string]file) string {
	found := map[string]string{}
	for line := range strings.Lines(h.facts["files"]) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if len(parts) == 3 {
			found[parts[2]] = parts[0] + " " + parts[1]
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if found[path] != fmt.Sprintf("%x %s", sha256.Sum256([]byte(files[path].content)), files[path].mode) {
			return path
		}
	}
	switch {
	case len(found) > len(files) || h.facts.has("pending"):
		return "the settings"
	case in.want.TimeZone != "" && h.facts["zone"] != in.want.TimeZone:
		return "the time zone"
	case !h.facts.lists("active", "containerd"):
		return "containerd"
	case in.want.Relayed() && !h.facts.lists("active", "slipway-relay"):
		return "the relay"
	}
	return ""
}

// configure brings a host's operating system to the desired state, if the last probe shows a difference.
func (in installer) configure(ctx context.Context, h *host) error {
	files, err := in.files(h)
	if err != nil || in.misconfigured(h, files) == "" {
		return err
	}
	paths := slices.Sorted(maps.Keys(files))
	values := remote.Values{
		"paths": lines(paths...), "zone": in.want.TimeZone, "modules": lines(in.want.Node.KernelModules...),
	}
	if in.state.StandardCNI && strings.Contains(h.facts["containerd.toml"], debianCNI) {
		values["copy-cni"] = ""
	}
	for i, path := range paths {
		values[fmt.Sprint("file.", i+1)] = files[path].content
		values[fmt.Sprint("mode.", i+1)] = files[path].mode
	}
	if err := in.do(ctx, h, "configure", values); err != nil {
		return err
	}
	return in.probe(ctx, h)
}
