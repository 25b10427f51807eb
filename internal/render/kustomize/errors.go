package kustomize

import (
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

var (
	// enteredBase matches what kustomize puts before an error for each base on the way to it.
	enteredBase = regexp.MustCompile(`(?:recursed accumulation of|recursed merging from|couldn't make target for) path '[/\\]([^']*)': `)
	// quotedInput matches where its errors repeat settings, patches, literals and objects, any of which may hold a secret.
	quotedInput = regexp.MustCompile("(?s) with config: `.*`|\\[patch: .*\\]|invalid utf8 bytes.*| in (?:object|\\[|map\\[|\\{).*|(?:JSON|yaml|node contents):\\s*[\n{].*|`[^`]*`")
	literals    = regexp.MustCompile(`(?s)literal sources .*`)
	// unreadable matches the errors about a file's YAML, and unmerged one that prints Go's values.
	unreadable = regexp.MustCompile(`yaml: |missing (kind|metadata)|unable to parse|already defined|wrong node kind`)
	unmerged   = regexp.MustCompile(`merging from generator .*Kind:"(\w+)".*Name:"([^"]*)".*cannot merge or replace`)
	// wrapping matches the steps that say nothing of the cause.
	wrapping = regexp.MustCompile(`accumulating (?:resources|components): |accumulation err='|accumulateDirectory: \\*"|': must build at directory.*|\\*"+$`)
	// objectID matches Deployment.v1.apps/web.[noNs].
	objectID = regexp.MustCompile(`(\w+)\.[^\s/]+/(\S+)\.[\w\[\]-]+`)
)

// explain turns an error of kustomize into problems at the files that have caused it.
func (r *Reached) explain(err error) v1.Problems {
	if r.doubts != nil && unreadable.MatchString(err.Error()) {
		return r.doubts.Sorted()
	}
	message, k := err.Error(), r.kustomizations[r.Dir]
	if matches := enteredBase.FindAllStringSubmatchIndex(message, -1); matches != nil {
		last := matches[len(matches)-1]
		if base := r.kustomizations[strings.ReplaceAll(message[last[2]:last[3]], `\`, "/")]; base != nil {
			k = base
		}
		message = message[last[1]:]
	}
	message = literals.ReplaceAllString(message, "each of literals must be KEY=VALUE")
	message = unmerged.ReplaceAllString(message, `no base has the $1 "$2", so its generator cannot merge or replace it`)
	message = quotedInput.ReplaceAllString(message, "")
	message, _, _ = strings.Cut(strings.ReplaceAll(message, `\n`, "\n"), "\napiVersion")
	message = strings.Join(strings.Fields(wrapping.ReplaceAllString(message, "")), " ")
	message = strings.TrimRight(message, ": ")
	const maxLength = 500
	if len(message) > maxLength {
		message = strings.ToValidUTF8(message[:maxLength], "") + "…"
	}
	return v1.Problems{v1.NewProblem(r.cause(k, message), field, "kustomize: %s", problem.Printable(message))}
}

// cause returns the place of the object, the operation or the path that a message names.
func (r *Reached) cause(k *kustomization, message string) v1.Position {
	if id := objectID.FindStringSubmatch(message); id != nil {
		for _, doc := range slices.Backward(r.documents) {
			if doc.kind == id[1] && doc.name == id[2] && doc.isPatch == strings.Contains(message, "patch") {
				return doc.node.At
			}
		}
	}
	for _, doc := range r.documents {
		if pointer := doc.node.TextOf("path"); doc.isPatch && pointer != "" && strings.Contains(message, " "+pointer+":") {
			return doc.node.At
		}
	}
	for _, node := range k.node.Walk() {
		if node.Scalar() && (strings.Contains(message, "'"+node.Text+"'") || strings.Contains(message, `"`+node.Text+`"`)) {
			return node.At
		}
	}
	return v1.Position{File: k.file, Line: 1}
}
