package chartlock

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// cacheDir returns the folder that holds archives by their digests, or "" if the user has none.
func cacheDir() string {
	if dir := os.Getenv("SLIPWAY_CHART_CACHE"); dir != "" {
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "slipway", "charts")
}

func cachePath(dir, digest string) string {
	return filepath.Join(dir, strings.Replace(digest, ":", "-", 1)+".tgz")
}

// cached returns the archive with a digest, or nil if the cache lacks it or has it damaged.
func cached(digest string) []byte {
	dir := cacheDir()
	if dir == "" {
		return nil
	}
	packed, err := os.ReadFile(cachePath(dir, digest))
	if err != nil || fmt.Sprintf("sha256:%x", sha256.Sum256(packed)) != digest {
		return nil
	}
	return packed
}

// store adds an archive to the cache. If that cannot be written, the next command fetches the archive again.
func store(digest string, packed []byte) {
	dir := cacheDir()
	if dir != "" && os.MkdirAll(dir, 0o700) == nil {
		_ = replaceFile(cachePath(dir, digest), packed)
	}
}
