// Package kustomizer runs kustomize's library in a child process, which is this program again.
//
// The library cannot be run safely beside other work. It keeps its schemas in global variables, prints to standard
// error, and exits or overflows the stack on some inputs. It cannot be stopped, and a few lines can make it double
// its objects without end. It also has no switch for the network. A process of its own settles all of these.
package kustomizer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// Limits on one build.
const (
	maxMemory   = 512 << 20
	maxDuration = 2 * time.Minute
	// maxCopied bounds the bytes that the copy operations of one JSON patch add. No object may be that large.
	maxCopied = 4 << 20
)

// maxKept bounds the bytes of the results that are kept.
const maxKept = 64 << 20

// Queue waits until a build may start, and returns the function that ends its turn.
type Queue func(context.Context) (leave func(), err error)

type queueKey struct{}

// WithQueue returns a context whose builds wait in a queue. Without one, only their callers bound how many run at once.
func WithQueue(ctx context.Context, queue Queue) context.Context {
	return context.WithValue(ctx, queueKey{}, queue)
}

// Runner builds kustomizations, and keeps the latest results. It is safe for concurrent use.
type Runner struct {
	mutex sync.Mutex
	kept  map[[sha256.Size]byte][]byte
	bytes int
}

// New returns a Runner.
func New() *Runner {
	return &Runner{kept: map[[sha256.Size]byte][]byte{}}
}

// Builder returns one whose builds end with the context.
func (r *Runner) Builder(ctx context.Context) kustomize.Builder {
	return func(inputs kustomize.Inputs) ([]byte, error) {
		request, err := json.Marshal(inputs)
		if err != nil {
			return nil, fmt.Errorf("encode the files: %w", err)
		}
		key := sha256.Sum256(request)
		if built, found := r.recall(key); found {
			return built, nil
		}

		if wait, queued := ctx.Value(queueKey{}).(Queue); queued {
			leave, err := wait(ctx)
			if err != nil {
				return nil, fmt.Errorf("wait for other builds: %w", err)
			}
			defer leave()
		}
		built, err := runChild(ctx, request)
		if err != nil {
			return nil, err
		}
		r.keep(key, built)
		return built, nil
	}
}

func (r *Runner) recall(key [sha256.Size]byte) (built []byte, found bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	built, found = r.kept[key]
	return built, found
}

func (r *Runner) keep(key [sha256.Size]byte, built []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.bytes+len(built) > maxKept {
		clear(r.kept)
		r.bytes = 0
	}
	r.kept[key] = built
	r.bytes += len(key) + len(built)
}

func runChild(ctx context.Context, request []byte) ([]byte, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	var out bytes.Buffer
	child := exec.CommandContext(ctx, program)
	child.Env = []string{childVariable + "=1"} // Without a PATH it finds no git, and no helm.
	child.Stdin, child.Stdout = bytes.NewReader(request), &out
	err = child.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return out.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !exited:
		return nil, fmt.Errorf("start a process: %w", err)
	}
	switch exit.ExitCode() {
	case exitRefused:
		return nil, errors.New(out.String())
	case exitMemory:
		return nil, fmt.Errorf("the build exceeds the limit of %d MiB of memory", maxMemory>>20)
	case exitDuration:
		return nil, fmt.Errorf("the build exceeds the limit of %.0f seconds; split it into several groups", maxDuration.Seconds())
	}
	return nil, fmt.Errorf("it crashed (%w); kubectl kustomize may tell why", err)
}

// ownProgram returns a path to the running program. On Linux that holds even after an upgrade has replaced its file.
func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
