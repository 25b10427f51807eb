package v1

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// A file of a template is a chart's archive, a body, or a file of a folder, a kustomization or a module, as the text that
// stands in the document. In a Change, {"sha256": DIGEST} may stand in place of one that a published version in the workspace has.

// MinReferencedFileBytes is the size from which a file can be sent as a reference.
const MinReferencedFileBytes = 4 << 10

const fileReferenceKey = "sha256"

// FileDigests names some files.
type FileDigests struct {
	SHA256 []string `json:"sha256" doc:"Of each file's text as it stands in the document, in hex. That of a chart's archive is in base64."`
}

// FileDigest returns what a reference names a file by.
func FileDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// TemplateFiles returns the nodes of a document that are files, or references to files. Only a template has any.
func TemplateFiles(doc *Node) []*Node {
	if doc.TextOf("kind") != "Template" {
		return nil
	}
	spec := doc.Get("spec")
	files := []*Node{spec.Get("helpers", "body")}
	for _, group := range spec.Get("groups").Children() {
		files = append(files, group.Get("body"), group.Get("chart", "archive"))
		for _, folder := range []*Node{group.Get("files"), group.Get("kustomize", "files"), group.Get("kustomize", "binaryFiles")} {
			files = append(files, folder.Children()...)
		}
	}
	for _, section := range spec.Get("infrastructure", "sections").Children() {
		files = append(files, section.Get("body"))
		files = append(files, section.Get("module", "files").Children()...)
	}
	return slices.DeleteFunc(files, (*Node).Absent)
}

// LargeTemplateFiles returns those of TemplateFiles that a reference may take the place of.
func LargeTemplateFiles(doc *Node) []*Node {
	return slices.DeleteFunc(TemplateFiles(doc), func(file *Node) bool {
		return file.Kind != StringNode || len(file.Text) < MinReferencedFileBytes
	})
}

// FileReference returns what stands in place of a file.
func FileReference(digest string) *Node {
	return &Node{Kind: MapNode, Items: []*Node{{Kind: StringNode, Key: fileReferenceKey, Text: digest}}}
}

// ReferencedFile returns the digest that one of TemplateFiles names, or "" if it is no reference.
func ReferencedFile(file *Node) string {
	if len(file.Items) != 1 {
		return ""
	}
	return file.TextOf(fileReferenceKey)
}
