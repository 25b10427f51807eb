package chartlock

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxServerCacheBytes bounds a cache that any pull request can add to.
const maxServerCacheBytes = 256 << 20

// cache is a folder that holds archives by their digests. If it is "", nothing is cached.
type cache string

func userCache() cache {
	if dir := os.Getenv("SLIPWAY_CHART_CACHE"); dir != "" {
		return cache(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return cache(filepath.Join(dir, "slipway", "charts"))
}

func (c cache) path(digest string) string {
	return filepath.Join(string(c), strings.Replace(digest, ":", "-", 1)+".tgz")
}

// load returns the archive with a digest, or nil if the cache lacks it or has it damaged.
func (c cache) load(digest string) []byte {
	if c == "" {
		return nil
	}
	packed, err := os.ReadFile(c.path(digest))
	if err != nil || fmt.Sprintf("sha256:%x", sha256.Sum256(packed)) != digest {
		return nil
	}
	return packed
}

// store adds an archive to the cache. If that cannot be written, the next command fetches the archive again.
func (c cache) store(digest string, packed []byte) {
	if c != "" && os.MkdirAll(string(c), 0o700) == nil {
		_ = replaceFile(c.path(digest), packed)
	}
}

// trim removes the oldest archives that exceed a size. Another reading may use the cache meanwhile.
func (c cache) trim(limit int64) {
	entries, _ := os.ReadDir(string(c)) // Without a folder, there is nothing to remove.
	var archives []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "sha256-") {
			archives = append(archives, info)
		}
	}
	slices.SortFunc(archives, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range archives {
		limit -= info.Size()
		if limit < 0 {
			_ = os.Remove(filepath.Join(string(c), info.Name())) // The next trim tries again.
		}
	}
}
