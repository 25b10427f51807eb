package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// imageAt returns the reference in a field that evidently is an image: as one text, or in the parts that charts' values use.
func imageAt(key string, value, parent gjson.Result) string {
	if key != "image" && key != "imageName" && !strings.HasSuffix(key, "Image") {
		return ""
	}
	if value.Type == gjson.String {
		tag := cmp.Or(parent.Get("tag").String(), parent.Get("imageTag").String())
		if tag != "" && !strings.Contains(value.Str, ":") {
			return value.Str + ":" + tag
		}
		return value.Str
	}
	repository := cmp.Or(value.Get("repository").Str, value.Get("name").Str, value.Get("reference").Str)
	registry := value.Get("registry").Str
	if registry != "" {
		repository = registry + "/" + repository
	}
	return reference(repository, value.Get("tag").String(), value.Get("digest").Str)
}

// overriddenImage reads an item of a Kustomization's images.
func overriddenImage(item gjson.Result) string {
	name := item.Get("newName").Str
	tag := item.Get("newTag").String()
	digest := item.Get("digest").Str
	if name+tag+digest == "" {
		return ""
	}
	return reference(cmp.Or(name, item.Get("name").Str), tag, digest)
}

func reference(repository, tag, digest string) string {
	if repository == "" && tag+digest != "" {
		repository = "(default)"
	}
	if tag != "" {
		repository += ":" + tag
	}
	if digest != "" {
		repository += "@" + digest
	}
	return repository
}

const arrow = " → "

// imageRisks gives each reference in full, so that a secret in one can still be masked when the plan is read.
func imageRisks(before, after workload) (risks []v1.Risk) {
	for _, now := range after.images {
		text := now.reference
		i := slices.IndexFunc(before.images, func(old image) bool { return old.place == now.place })
		if i >= 0 {
			if before.images[i].reference == now.reference {
				continue
			}
			text = before.images[i].reference + arrow + text
		} else if slices.ContainsFunc(before.images, func(old image) bool { return old.reference == now.reference }) {
			continue
		}
		if !slices.ContainsFunc(risks, func(r v1.Risk) bool { return r.Text == text }) {
			risks = append(risks, v1.Risk{Kind: v1.SectionImages, Text: text, Topic: now.container})
		}
	}
	return risks
}

// shortImageChange writes the repository once if it stays, and digests only if the tags do not tell, by their first digits.
func shortImageChange(text string) string {
	before, after, changes := strings.Cut(text, arrow)
	if !changes {
		return shortDigest(text) + " (new)"
	}
	oldRepository, oldVersion := splitReference(before)
	repository, version := splitReference(after)
	if oldRepository != repository || oldVersion == "" || version == "" {
		return shortDigest(before) + arrow + shortDigest(after)
	}
	oldTag, _, _ := strings.Cut(oldVersion, "@")
	tag, _, _ := strings.Cut(version, "@")
	if tag != oldTag && tag != "" && oldTag != "" {
		return repository + " " + oldTag + arrow + tag
	}
	return repository + " " + shortDigest(oldVersion) + arrow + shortDigest(version)
}

// splitReference returns the repository, and the tag with the digest.
func splitReference(reference string) (repository, version string) {
	name, _, _ := strings.Cut(reference, "@")
	end := len(name)
	colon := strings.LastIndex(name, ":")
	if colon > strings.LastIndex(name, "/") {
		end = colon
	}
	return reference[:end], strings.TrimPrefix(reference[end:], ":")
}

func shortDigest(reference string) string {
	const digits = 12
	name, digest, found := strings.Cut(reference, "@sha256:")
	if !found {
		return reference
	}
	return name + "@" + digest[:min(len(digest), digits)]
}

// mergeImages joins, in a long list, the images of one registry folder that make the same move, as in quay.io/a/{b,c} 1 → 2.
func mergeImages(entries []v1.ReviewEntry) (merged []v1.ReviewEntry) {
	const mostUnmerged = 12
	if len(entries) <= mostUnmerged {
		return entries
	}
	type move struct {
		folder, versions string
		scope            int
		extra            bool
	}
	index, names := map[move]int{}, map[move][]string{}
	for _, entry := range entries {
		repository, versions, _ := strings.Cut(entry.Subject, " ")
		folder, name := path.Split(repository)
		key := move{folder, versions, entry.Scope, entry.Extra}
		names[key] = append(names[key], name)
		i, known := index[key]
		if !known {
			index[key] = len(merged)
			merged = append(merged, entry)
			continue
		}
		merged[i].Subject = folder + "{" + strings.Join(names[key], ",") + "} " + versions
		for _, item := range entry.Items {
			if !slices.Contains(merged[i].Items, item) {
				merged[i].Items = append(merged[i].Items, item)
			}
		}
	}
	return merged
}
