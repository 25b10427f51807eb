package plan

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// workload is what an object of any kind says about pods. The fields are found by their
// names wherever they stand, which covers CronJobs, operators' kinds and a HelmRelease's values.
type workload struct {
	images     []image
	privileges []privilege
	// guards are the settings that take privileges away.
	guards []privilege
	// containers names all that have an image.
	containers []string
	// account is the pods' ServiceAccount, whose rights they have.
	account string
	// hostPaths are by the names of their volumes.
	hostPaths map[string]string
	// writable are the mounts that are not read-only.
	writable []mount
	// exempt names the containers that set runAsNonRoot to false.
	exempt []string
}

type mount struct{ container, volume string }

// image is a reference, with the place and the container that have it.
type image struct{ place, container, reference string }

// privilege is a setting of a container, or of the pod if that is "".
type privilege struct{ container, setting, value string }

func (p privilege) String() string {
	text := strings.TrimSpace(p.setting + " " + p.value)
	if p.container != "" {
		text += " (" + p.container + ")"
	}
	return text
}

// workloadRisks lists the privileges that pods gain, and the images that change.
func (c *objectDiff) workloadRisks() []v1.Risk {
	if c.before != nil && !slices.ContainsFunc(c.Fields, func(f v1.FieldChange) bool { return !isMetadata(f) }) || !mayHavePods(c.after.JSON) {
		return nil
	}
	var before, after workload
	before.read(c.before.visible(), "", "")
	after.read(c.after.visible(), "", "")
	return append(privilegeRisks(before, after), imageRisks(before, after)...)
}

// mayHavePods saves reading the many objects that have none of the fields.
func mayHavePods(object []byte) bool {
	return slices.ContainsFunc(
		[]string{"mage", `"host`, "rivilege", "ecurityContext", "capabilities"},
		func(word string) bool { return bytes.Contains(object, []byte(word)) },
	)
}

func (w *workload) read(value gjson.Result, place, container string) {
	for key, inner := range value.ForEach {
		if value.IsArray() {
			name := cmp.Or(inner.Get("name").Str, key.String())
			if strings.HasSuffix(strings.ToLower(place), "containers") {
				container = name
				w.containers = append(w.containers, name)
			}
			reference := overriddenImage(inner)
			if reference != "" && strings.HasSuffix(place, "/images") {
				w.images = append(w.images, image{place + "/" + name, container, reference})
			}
			if inner.Type == gjson.JSON {
				w.readVolume(inner, place, container)
				w.read(inner, place+"/"+name, container)
			}
			continue
		}
		if key.Str == "metadata" {
			continue
		}
		reference := imageAt(key.Str, inner, value)
		if reference != "" {
			w.images = append(w.images, image{place + "/" + key.Str, container, reference})
		}
		w.readSetting(key.Str, inner, container)
		if inner.Type == gjson.JSON {
			w.read(inner, place+"/"+key.Str, container)
		}
	}
}

func (w *workload) readVolume(item gjson.Result, place, container string) {
	switch {
	case strings.HasSuffix(place, "/volumeMounts") && !item.Get("readOnly").Bool():
		w.writable = append(w.writable, mount{container, item.Get("name").Str})
	case strings.HasSuffix(place, "/volumes") && item.Get("hostPath.path").Exists():
		if w.hostPaths == nil {
			w.hostPaths = map[string]string{}
		}
		w.hostPaths[item.Get("name").Str] = item.Get("hostPath.path").Str
	}
}

func (w *workload) readSetting(key string, value gjson.Result, container string) {
	gain := func(setting, value string) { w.privileges = append(w.privileges, privilege{container, setting, value}) }
	guard := func(setting string) { w.guards = append(w.guards, privilege{container, setting, ""}) }
	switch key + "=" + value.Raw[:min(len(value.Raw), len(`"Bidirectional"`))] {
	case "privileged=true", "hostNetwork=true", "hostPID=true", "hostIPC=true", "hostProcess=true", "allowPrivilegeEscalation=true":
		gain(key, "")
	case "runAsUser=0", `procMount="Unmasked"`, `mountPropagation="Bidirectional"`:
		gain(key, value.String())
	case "runAsNonRoot=true", "allowPrivilegeEscalation=false", "readOnlyRootFilesystem=true":
		guard(key + ": " + value.Raw)
	case "runAsNonRoot=false":
		w.exempt = append(w.exempt, container)
	}
	switch key {
	case "serviceAccountName":
		w.account = cmp.Or(value.Str, w.account)
	case "serviceAccount": // The older name of that field.
		w.account = cmp.Or(w.account, value.Str)
	case "hostPath":
		path := cmp.Or(value.Get("path").Str, value.Str)
		if path != "" {
			gain(key, path)
		}
	case "hostPort":
		if value.Int() > 0 {
			gain(key, value.String())
		}
	case "seccompProfile", "appArmorProfile":
		if value.Get("type").Str == "Unconfined" {
			gain(key, "Unconfined")
		} else if value.Get("type").Exists() {
			guard(key)
		}
	case "capabilities":
		for _, name := range texts(value.Get("add")) {
			gain("capability", name)
		}
		if slices.Contains(texts(value.Get("drop")), "ALL") {
			guard("drop: ALL")
		}
	}
}

func privilegeRisks(before, after workload) (risks []v1.Risk) {
	for i, p := range after.privileges {
		if slices.Contains(before.privileges, p) || slices.Contains(after.privileges[:i], p) {
			continue
		}
		risk := v1.Risk{Kind: v1.SectionPrivileges, Text: p.String(), Topic: p.setting}
		if p.setting == "capability" || p.value == "/" || strings.HasSuffix(p.value, ".sock") {
			risk.Topic += " " + p.value
		}
		risk.Severe = slices.Contains([]string{"privileged", "hostNetwork", "hostPID", "hostIPC", "hostProcess", "hostPath"}, p.setting) ||
			slices.Contains([]string{"ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_PTRACE", "NET_ADMIN"}, strings.TrimPrefix(p.value, "CAP_"))
		risks = append(risks, risk)
	}
	if before.containers != nil && after.account != "" && after.account != cmp.Or(before.account, "default") {
		risks = append(
			risks,
			v1.Risk{Kind: v1.SectionPrivileges, Text: "ServiceAccount " + cmp.Or(before.account, "default") + arrow + after.account, Topic: "account"},
		)
	}
	for _, p := range before.guards {
		stays := p.container == "" || slices.Contains(after.containers, p.container)
		told := slices.Contains(after.privileges, privilege{p.container, p.setting, "Unconfined"})
		if stays && !told && !after.hasGuard(p) {
			risks = append(risks, v1.Risk{Kind: v1.SectionPrivileges, Text: "loses " + p.String(), Topic: p.setting})
		}
	}
	return slices.Concat(risks, exemptionRisks(before, after), hostWriteRisks(before, after))
}

// exemptionRisks tells of the containers that newly opt out of their pod's runAsNonRoot.
func exemptionRisks(before, after workload) (risks []v1.Risk) {
	if !slices.Contains(after.guards, privilege{setting: "runAsNonRoot: true"}) {
		return nil
	}
	for _, container := range after.exempt {
		if !slices.Contains(before.exempt, container) {
			exemption := privilege{container: container, setting: "runAsNonRoot: false"}
			risks = append(risks, v1.Risk{Kind: v1.SectionPrivileges, Text: exemption.String(), Topic: exemption.setting})
		}
	}
	return risks
}

// hostWriteRisks tells of the host's paths that the pods had, but could not write to.
func hostWriteRisks(before, after workload) (risks []v1.Risk) {
	for _, m := range after.writable {
		path := after.hostPaths[m.volume]
		had := slices.Contains(before.privileges, privilege{setting: "hostPath", value: path})
		wrote := slices.ContainsFunc(before.writable, func(old mount) bool { return before.hostPaths[old.volume] == path })
		if had && !wrote {
			write := privilege{m.container, "writes to hostPath", path}
			risks = append(risks, v1.Risk{Kind: v1.SectionPrivileges, Text: write.String(), Topic: write.setting, Severe: true})
		}
	}
	return risks
}

// hasGuard also takes one that has moved from a container to the pod, or from the pod to every container.
func (w *workload) hasGuard(p privilege) bool {
	lacks := func(container string) bool { return !slices.Contains(w.guards, privilege{container, p.setting, ""}) }
	return !lacks(p.container) || !lacks("") || len(w.containers) > 0 && !slices.ContainsFunc(w.containers, lacks)
}

// podSecurityRisks tells of a Namespace that admits more than it did.
func (c *objectDiff) podSecurityRisks() []v1.Risk {
	const label = "pod-security.kubernetes.io/enforce"
	before := labelsOf(c.before.visible())[label]
	after := labelsOf(c.after.visible())[label]
	rank := map[string]int{"restricted": -2, "baseline": -1, "privileged": 1}
	if rank[after] <= rank[before] {
		return nil
	}
	text := "Pod Security level " + cmp.Or(before, "not set") + " → " + cmp.Or(after, "not set")
	return []v1.Risk{{Kind: v1.SectionPrivileges, Text: text, Topic: text, Severe: after != "baseline"}}
}

// restartRisks tells whether a workload's pods are replaced. The text is what there is to say besides.
func (c *objectDiff) restartRisks(others []v1.Risk) []v1.Risk {
	rolls := c.APIGroup == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, c.Kind) || c.Is("argoproj.io", "Rollout")
	changesImage := func(r v1.Risk) bool { return r.Kind == v1.SectionImages && strings.Contains(r.Text, arrow) }
	if !rolls && strings.Contains(c.APIGroup, ".") && slices.ContainsFunc(others, changesImage) {
		return []v1.Risk{{Kind: v1.SectionRestarts, Text: "by its operator"}}
	}
	if !rolls || c.before == nil {
		return nil
	}
	enforced, _ := c.after.splitIgnored(c.Fields)
	if slices.ContainsFunc(enforced, func(f v1.FieldChange) bool { return f.Path == "/spec/replicas" && string(f.After) == "0" }) {
		return []v1.Risk{{Kind: v1.SectionRestarts, Text: "scaled to 0, so all pods stop", Topic: "stops"}}
	}
	edited := slices.ContainsFunc(enforced, func(f v1.FieldChange) bool { return tree.Within(f.Path, "/spec/template") })
	replaced := c.Action == v1.ActionReplace && (!c.IsStatefulSet() || statefulSetRestarts(c.Fields))
	if !edited && !replaced {
		return nil
	}
	risk := v1.Risk{Kind: v1.SectionRestarts}
	spec := gjson.GetBytes(c.after.JSON, "spec")
	switch {
	case spec.Get("replicas").Raw == "0":
		return nil
	case replaced && !c.IsStatefulSet() || spec.Get("strategy.type").Str == "Recreate":
		risk.Text = "all pods at once"
	case spec.Get("updateStrategy.type").Str == "OnDelete":
		risk.Text = "only as its pods are deleted"
	case spec.Get("paused").Bool():
		risk.Text = "once it is resumed"
	}
	risk.Topic = risk.Text
	return []v1.Risk{risk}
}
