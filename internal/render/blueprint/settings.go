package blueprint

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A zone's name must be checked the same in an image that has no zone files.

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

var (
	sysctlName = regexp.MustCompile(`^[a-z0-9_]+([./][a-zA-Z0-9_-]+)+$`)
	moduleName = regexp.MustCompile(`^[a-zA-Z0-9_][a-zA-Z0-9_-]*$`)
	fileMode   = regexp.MustCompile(`^0?[0-7]{3}$`)
	plainURL   = regexp.MustCompile(`^https?://[a-zA-Z0-9._~:/@%+\[\]-]+$`)
)

// CheckSettings returns the mistakes in a profile's host settings, which apply with any driver.
func CheckSettings(settings *v1.Node) v1.Problems {
	r := &reader{Blueprint: &Blueprint{}, settings: settings}
	r.readHostSettings()
	return r.problems
}

// CheckDefaults returns the problems that the kubeadm driver would find in the rest of a filled profile.
func CheckDefaults(settings *v1.Node) v1.Problems {
	r := &reader{Blueprint: &Blueprint{}, settings: settings}
	r.readKubeadm(nil)
	return r.problems
}

func (r *reader) readKubeadm(commander *v1.Node) {
	r.readCluster(commander)
	r.readRegistration(kubeadmInit, "initConfiguration", &r.Init)
	r.readRegistration(kubeadmJoin, "joinConfiguration", &r.Join)
	r.readComponents()
	r.refuseRest(r.settings.Get("kubeadmControlPlaneConfiguration"), "MachineTemplate", "clusterConfiguration",
		"initConfiguration", "joinConfiguration")
}

func (r *reader) refuseRest(node *v1.Node, supported ...string) {
	for _, field := range node.Without(supported...).Children() {
		r.refuse(field, "in "+node.Key+" it reads "+strings.Join(supported, ", "))
	}
}

func (r *reader) readHostSettings() {
	var s v1.ProfileSettings
	if r.settings != nil {
		_ = tree.Decode(r.settings, &s) // Its mistakes are the profile's own, and have been reported.
	}
	at := r.settings.Where
	r.TimeZone = r.settings.TextOf("time_zone")
	r.NTP = s.NTPServers
	r.Node = *cmp.Or(s.Node, &v1.NodeSettings{})
	_, err := time.LoadLocation(r.TimeZone)
	r.must(err == nil && r.TimeZone != "Local", at("time_zone"),
		"time_zone %s is not a zone's name, such as Europe/Oslo", problem.Quote(r.TimeZone))
	for _, server := range r.NTP {
		r.must(isHost(server), at("ntpServers"),
			"ntpServers: %s is not an address or a host name", problem.Quote(server))
	}
	for _, name := range sortedKeys(r.Node.Sysctls) {
		r.must(sysctlName.MatchString(name) && !strings.ContainsAny(r.Node.Sysctls[name], "\r\n\x00"), at("nodeSettings", "sysctls", name),
			"sysctl %s needs a name such as vm.max_map_count, and a value of one line", problem.Quote(name))
	}
	for _, name := range r.Node.KernelModules {
		r.must(moduleName.MatchString(name), at("nodeSettings", "kernelModules"),
			"%s is not a kernel module's name", problem.Quote(name))
	}
	for i, file := range r.Node.Files {
		twice := slices.ContainsFunc(r.Node.Files[:i], func(other v1.NodeFile) bool {
			return other.Path == file.Path
		})
		r.must(isPath(file.Path) && !twice, at("nodeSettings", "files"),
			"a file needs a clean, absolute path of its own, not %s", problem.Quote(file.Path))
		r.must(file.Mode == "" || fileMode.MatchString(file.Mode), at("nodeSettings", "files"),
			"the mode of %s must be octal, as in 0644", problem.Quote(file.Path))
	}
	r.Packages.Bundle = s.Packages != nil && s.Packages.Bundle != nil && *s.Packages.Bundle
	r.Packages.Kubernetes = r.mirror("kubernetesMirror", "https://pkgs.k8s.io")
	r.Packages.Containerd = r.mirror("containerdMirror", "https://download.docker.com")
	r.Patience = map[Role]Patience{
		ControlPlane: r.readTimeouts(s.ControlPlane.Get("MachineTemplate")),
		Worker:       r.readTimeouts(s.ClusterAPI.Get("machineDeployment")),
	}
}

func (r *reader) mirror(key, official string) string {
	address := cmp.Or(r.settings.TextOf("packages", key), official)
	parsed, err := url.Parse(address)
	r.must(err == nil && plainURL.MatchString(address), r.settings.Where("packages", key),
		"packages.%s must be an http or https URL with no query", key)
	if err == nil {
		password, _ := parsed.User.Password()
		r.Secrets = append(r.Secrets, password)
	}
	return strings.TrimSuffix(address, "/")
}

func (r *reader) readTimeouts(timeouts *v1.Node) Patience {
	read := func(key string) time.Duration {
		d, err := time.ParseDuration(cmp.Or(timeouts.TextOf(key), "0"))
		r.must(err == nil && d >= 0, timeouts.Where(key), "%s must be a duration, such as 10m", key)
		return d
	}
	return Patience{Drain: read("nodeDrainTimeout"), Detach: read("nodeVolumeDetachTimeout")}
}
