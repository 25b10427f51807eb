package kustomizer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// childVariable is set in the environment of a child.
const childVariable = "SLIPWAY_KUSTOMIZE_CHILD"

// How a child ends, unless it has printed its objects. With exitRefused it prints the error.
const (
	exitRefused = 10 + iota
	exitMemory
	exitDuration
)

//nolint:gochecknoinits // Any program that has a Runner must be able to be its child, and a test has no main to call this.
func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	confine()
	built, err := build(os.Stdin)
	if err != nil {
		fmt.Print(err)
		os.Exit(exitRefused)
	}
	if _, err := os.Stdout.Write(built); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// confine takes the network from this process, and ends it when it exceeds a limit.
func confine() {
	http.DefaultTransport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("nothing remote is fetched for a kustomization")
	}}
	jsonpatch.AccumulatedCopySizeLimit = maxCopied
	time.AfterFunc(maxDuration, func() { os.Exit(exitDuration) })
	debug.SetMemoryLimit(maxMemory * 3 / 4) // Garbage is collected before it counts.
	go func() {
		used := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		for range time.Tick(5 * time.Millisecond) {
			metrics.Read(used)
			if used[0].Value.Uint64()+used[1].Value.Uint64() > maxMemory {
				os.Exit(exitMemory)
			}
		}
	}()
}

func build(request io.Reader) (built []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashed: %v", cause)
		}
	}()
	var inputs kustomize.Inputs
	if err := json.NewDecoder(request).Decode(&inputs); err != nil {
		return nil, fmt.Errorf("decode the files: %w", err)
	}
	options := krusty.MakeDefaultOptions()            // Plugins and Helm are off.
	options.Reorder = krusty.ReorderOptionUnspecified // As in kubectl.
	if inputs.ReadsAnywhere {
		options.LoadRestrictions = types.LoadRestrictionsNone // There is nothing but the inputs to read.
	}
	resources, err := krusty.MakeKustomizer(options).Run(newMemoryFS(inputs), "/"+inputs.Dir)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, resource := range resources.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", resource.CurId(), err)
		}
		out.Write(text)
		out.WriteByte('\n')
		if out.Len() > revision.MaxBytes {
			return nil, fmt.Errorf("the objects exceed the limit of %d MiB", revision.MaxBytes>>20)
		}
	}
	return out.Bytes(), nil
}

// memoryFS holds the inputs at its root. Kustomize's own file system in memory has no links, and refuses many names.
type memoryFS struct {
	// FileSystem is empty, and has the methods that a build does not call.
	filesys.FileSystem
	inputs kustomize.Inputs
	dirs   map[string]bool
}

func newMemoryFS(inputs kustomize.Inputs) memoryFS {
	dirs := map[string]bool{".": true}
	for name := range inputs.Files {
		for dir := path.Dir(name); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	return memoryFS{filesys.MakeFsInMemory(), inputs, dirs}
}

func (m memoryFS) resolve(name string) string {
	name = path.Clean("./" + strings.TrimPrefix(filepath.ToSlash(name), "/"))
	return cmp.Or(m.inputs.Links[name], name)
}

func (m memoryFS) CleanedAbs(name string) (dir filesys.ConfirmedDir, file string, err error) {
	name = m.resolve(name)
	_, isFile := m.inputs.Files[name]
	if isFile {
		name, file = path.Split(name)
	} else if !m.dirs[name] {
		return "", "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return filesys.ConfirmedDir(filepath.FromSlash(path.Join("/", name))), file, nil
}

func (m memoryFS) ReadFile(name string) ([]byte, error) {
	content, found := m.inputs.Files[m.resolve(name)]
	if !found {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return content, nil
}
