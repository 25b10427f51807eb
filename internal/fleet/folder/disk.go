package folder

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/slipway-fleet/slipway/internal/fleet/sops"
)

// Options say how a folder is read. The zero value reads as the user, from the user's files and environment.
type Options struct {
	// Repository, if it is set, holds all that can be read. Paths are then relative to its top, and no variable is read.
	Repository *Repository
	// AgeKeys are the keys that open files encrypted with SOPS. Without them and a Repository, the user's own do.
	AgeKeys string
	// MaskHidden gives masks in place of what those files hide, for a command that prints or saves objects. They render as placeholders.
	MaskHidden bool
}

// Disk is the files that paths refer to. Its first four methods are those of package os.
type Disk interface {
	Stat(path string) (fs.FileInfo, error)
	Lstat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	ReadFile(path string) ([]byte, error)
	// Resolve returns the one path to a file that starts at the top and has no links. If it fails, the path may have links.
	Resolve(path string) (string, error)
}

// Disk returns the files that the options give access to.
func (o Options) Disk() Disk {
	if o.Repository != nil {
		return o.Repository
	}
	return userDisk{}
}

// Identity returns one name for all paths to a file.
func (o Options) Identity(path string) string {
	resolved, _ := o.Disk().Resolve(path) // Whoever reads the file reports why it cannot be reached.
	return resolved
}

// Identity returns one name for all paths to one of the user's files.
func Identity(path string) string { return Options{}.Identity(path) }

// reader is one reading of some paths.
type reader struct {
	Options
	// stdin may be nil.
	stdin io.Reader

	readKeys sync.Once
	keys     *sops.Keys
}

// readFile returns the content of a file, or of standard input. All that goes into a document is read here.
func (r *reader) readFile(path string) ([]byte, error) {
	if path == stdinName && r.stdin != nil {
		return io.ReadAll(r.stdin)
	}
	return r.Disk().ReadFile(path)
}

// userDisk is all that the user can read.
type userDisk struct{}

func (userDisk) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (userDisk) Lstat(path string) (fs.FileInfo, error)     { return os.Lstat(path) }
func (userDisk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (userDisk) ReadFile(path string) ([]byte, error)       { return os.ReadFile(path) }

func (userDisk) Resolve(path string) (string, error) {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path, err
	}
	return resolved, nil
}
