package flux

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// controller sets up the Deployment of one component.
type controller struct {
	*Instance
	version *semver.Version
	name    string
}

const storageVolume = "persistent-data"

func (c controller) deployment(base *v1.Node) *v1.Node {
	pod := over(base.Get("spec", "template", "spec"), fields{"nodeSelector": fields{"kubernetes.io/os": "linux"}})
	containers := slices.Clone(pod.Get("containers").Items)
	containers[slices.Index(containers, manager(base))] = c.container(base)
	pod = over(pod, fields{"containers": containers})
	if secret := c.Distribution.ImagePullSecret; secret != "" {
		pod = over(pod, fields{"imagePullSecrets": []fields{{"name": secret}}})
	}
	if c.Storage != nil && c.name == source {
		volume := over(nil, fields{"name": storageVolume, "persistentVolumeClaim": fields{"claimName": source}})
		pod = over(pod, fields{"volumes": append(slices.Clone(pod.Get("volumes").Children()), volume)})
	}
	if c.Cluster.Type == "openshift" { // It assigns users and groups itself.
		pod = pod.Without("securityContext")
	}
	return over(base.Set(pod, "spec", "template", "spec"), fields{"spec": fields{"template": fields{"metadata": fields{
		"labels":      fields{"app.kubernetes.io/part-of": "flux"},
		"annotations": fields{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
	}}}})
}

func (c controller) container(base *v1.Node) *v1.Node {
	container := manager(base)
	size := c.size()
	changes := fields{
		"image": c.Distribution.Registry + "/" + path.Base(container.TextOf("image")),
		"args":  slices.Concat(c.baseArgs(base), size.args, c.lockdown(), c.featureGates()),
	}
	if size.request != "" {
		changes["resources"] = fields{
			"requests": fields{"cpu": "100m", "memory": size.request},
			"limits":   fields{"cpu": size.cpu, "memory": size.memory},
		}
	}
	if c.Storage != nil && c.name == source {
		mounts := slices.Clone(container.Get("volumeMounts").Children())
		for i, mount := range mounts {
			if mount.TextOf("mountPath") == "/data" {
				mounts[i] = over(mount, fields{"name": storageVolume})
			}
		}
		changes["volumeMounts"] = mounts
	}
	if c.Cluster.Type == "openshift" {
		container = container.With("securityContext",
			container.Get("securityContext").Without("seccompProfile", "runAsNonRoot"))
	}
	return over(container, changes)
}

func argsOf(deployment *v1.Node) (args []string) {
	for _, arg := range manager(deployment).Get("args").Children() {
		args = append(args, arg.Text)
	}
	return args
}

// baseArgs keeps the release's arguments in their order, because JSON patches refer to them by index.
func (c controller) baseArgs(base *v1.Node) []string {
	args := argsOf(base)
	suffix := ".svc." + c.Cluster.Domain + "."
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		switch {
		case flag == "--events-addr" && c.has(notification):
			args[i] = flag + "=http://" + notification + "." + c.namespace + suffix + "/"
		case flag == "--events-addr":
			args[i] = flag + "="
		case flag == "--watch-all-namespaces":
			args[i] = flag + "=true"
		case flag == "--storage-adv-addr":
			args[i] = flag + "=" + c.name + ".$(RUNTIME_NAMESPACE)" + suffix
		}
	}
	return args
}

// size is what cluster.size gives a controller: the memory that it requests, its limits, and arguments.
type size struct {
	request, cpu, memory string
	args                 []string
}

func (c controller) size() size {
	reconciling := func(concurrent, requeue string) []string {
		return []string{"--concurrent=" + concurrent, "--requeue-dependency=" + requeue}
	}
	caching := func(charts string, more ...string) []string {
		return append([]string{
			"--helm-cache-max-size=" + charts, "--helm-cache-ttl=720m", "--helm-cache-purge-interval=60m",
		},
			more...)
	}
	role := cmp.Or(map[string]string{kustomize: "applier", helm: "applier", source: "source"}[c.name], "other")
	return map[string]size{
		"small applier":  {"64Mi", "1000m", "512Mi", reconciling("5", "10s")},
		"small source":   {"64Mi", "1000m", "512Mi", caching("10")},
		"small other":    {"64Mi", "1000m", "512Mi", nil},
		"medium applier": {"128Mi", "2000m", "1Gi", reconciling("10", "5s")},
		"medium source":  {"128Mi", "2000m", "1Gi", caching("50", "--concurrent=5")},
		"large applier":  {"256Mi", "3000m", "3Gi", reconciling("20", "5s")},
		"large source":   {"256Mi", "2000m", "2Gi", caching("100", "--concurrent=10")},
	}[c.Cluster.Size+" "+role]
}

// The flags that keep tenants apart.
const (
	noCrossNamespaceRefs  = "--no-cross-namespace-refs"
	noRemoteBases         = "--no-remote-bases"
	defaultServiceAccount = "--default-service-account"
)

// lockdown returns the arguments that multitenancy needs.
func (c controller) lockdown() (args []string) {
	if !c.Cluster.Multitenant || c.name == source {
		return nil
	}
	args = append(args, noCrossNamespaceRefs+"=true")
	if c.name == kustomize {
		args = append(args, noRemoteBases+"=true")
	}
	if c.name == kustomize || c.name == helm {
		args = append(args, defaultServiceAccount+"="+cmp.Or(c.Cluster.TenantDefaultServiceAccount, "default"))
	}
	return args
}

// featureGates leaves out source-watcher, which does not know this gate and would exit.
func (c controller) featureGates() []string {
	if c.version.Minor() < 7 || c.name == watcher {
		return nil
	}
	return []string{"--feature-gates=ObjectLevelWorkloadIdentity=false"}
}
