// Package sops reads files that SOPS has encrypted for age keys: YAML, JSON, dotenv and binary ones. It never writes one.
package sops

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Field is that of every problem.
const Field = "sops"

// metadataKey is the key under which SOPS keeps its metadata.
const metadataKey = "sops"

// Limits on one encrypted file.
const (
	maxBytes = 32 << 20
	maxNodes = 1_000_000
)

// File is an encrypted file. Its content can be had once Decrypt has succeeded.
type File struct {
	name     string
	text     []byte
	format   format
	metadata *v1.Node
	// leaves are all scalars but null, in their order.
	leaves []*leaf
	// flaw is why it cannot be decrypted, whatever the key.
	flaw v1.Problems
	// dataKey is set by Decrypt.
	dataKey []byte
}

// format is a way in which SOPS stores values.
type format interface {
	// plain returns the decrypted file.
	plain(f *File) ([]byte, error)
}

// leaf is a scalar of an encrypted file.
type leaf struct {
	Value
	// keys lead to it. The indexes of lists are not among them.
	keys []string
	// written is its text in the file, as the MAC spells it.
	written string
	// isComment tells that it is an encrypted comment, which in a list takes the place of an item.
	isComment bool
}

// Value is one that SOPS has hidden.
type Value struct {
	// Document counts those of the file from 0, and Pointer leads to the value in that.
	Document int
	Pointer  string
	Line     int
	// Node is a scalar.
	Node *v1.Node
}

var (
	dotenvMAC  = regexp.MustCompile(`(?m)^sops_mac=`)
	iniSection = regexp.MustCompile(`(?m)^\[sops\]$`)
	yamlBlock  = regexp.MustCompile(`(?m)^["']?sops["']?\s*:`)
)

// Parse returns nil unless a file has the metadata of SOPS. It tells the format by the content.
func Parse(name string, saved []byte) *File {
	isUTF16 := bytes.HasPrefix(saved, []byte{0xff, 0xfe}) || bytes.HasPrefix(saved, []byte{0xfe, 0xff})
	if !isUTF16 && !bytes.Contains(saved, []byte(hidden.CiphertextPrefix)) {
		return nil
	}
	text, problems := document.Text(name, saved)
	if problems != nil || !bytes.Contains(text, []byte(hidden.CiphertextPrefix)) {
		return nil
	}

	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	f := &File{name: name, text: text}
	var read func()
	switch {
	case bytes.Contains(text, []byte(`"sops"`)) && (f.isNamedJSON() || json.Valid(text)):
		read = f.readJSON
	case dotenvMAC.Match(text):
		read = f.readDotenv
	case yamlBlock.Match(text):
		read = f.readYAML
	case iniSection.Match(text):
		read = func() {
			f.refuse(1, "SOPS has encrypted this file as INI, which is not read; encrypt it with --input-type binary")
		}
	default:
		return nil
	}
	if len(text) > maxBytes || tree.EstimateNodes(string(text)) > maxNodes {
		f.refuse(1, "this encrypted file exceeds the limit of %d MiB and %d keys and values", maxBytes>>20, maxNodes)
		return f
	}
	read()
	if f.flaw == nil && f.metadata.Get("mac") == nil && f.metadata.Get("lastmodified") == nil {
		return nil // Its key "sops" is somebody else's.
	}
	return f
}

func (f *File) at(line int) v1.Position { return v1.Position{File: f.name, Line: line} }

func (f *File) refuse(line int, format string, args ...any) {
	if f.flaw == nil {
		f.flaw.Add(f.at(line), Field, format, args...)
	}
}

// IsForCluster reports whether it has an object that a controller is to decrypt, such as a SopsSecret.
func (f *File) IsForCluster() bool {
	for _, l := range f.leaves {
		if l.Pointer == "/kind" && hidden.DecryptsInCluster(l.written) {
			return true
		}
	}
	return false
}

// CoversPlainValues reports whether the MAC also covers what is not encrypted, so that no value may be edited.
func (f *File) CoversPlainValues() bool {
	only, _ := tree.ParseBool(f.metadata.TextOf("mac_only_encrypted"))
	return !only
}

// Plain returns the decrypted file, as sops decrypt prints it.
func (f *File) Plain() ([]byte, v1.Problems) {
	content, err := f.format.plain(f)
	if err != nil { // It might quote the content.
		return nil, v1.Problems{v1.NewProblem(f.at(1), Field, "the decrypted file cannot be written out")}
	}
	return content, nil
}

// isBinary reports whether a file of JSON holds another file as its one value.
func (f *File) isBinary() bool {
	return len(f.leaves) == 1 && f.leaves[0].Pointer == "/data" && !f.isNamedJSON()
}

func (f *File) isNamedJSON() bool { return strings.EqualFold(filepath.Ext(f.name), ".json") }
