package document

import (
	"io/fs"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func checkInfrastructure(i v1.InfrastructureSpec) (problems v1.Problems) {
	for _, section := range i.Sections {
		problems.Merge(checkSection(section.Section))
		module := section.Module
		switch {
		case module == nil:
		case i.Driver != v1.DriverOpenTofu:
			problems.Add(module.At(), "module", "a module needs driver: opentofu")
		case module != i.Module():
			problems.Add(module.At(), "module", "a template has one module; call the others from that")
		default:
			problems.Merge(checkModule(module))
		}
	}
	return problems
}

var (
	exactVersion    = regexp.MustCompile(`^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$`)
	registryAddress = regexp.MustCompile(`^([\w-]+(\.[\w-]+)+(:[0-9]+)?/)?[\w-]+/[\w-]+/[a-z0-9]+(//[\w./-]+)?$`)
	commitHash      = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	contentHash     = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)
	envName         = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reservedEnv are the variables that would let a form's value choose what runs, or where the state goes.
	reservedEnv = regexp.MustCompile(`^((TF|TOFU|LD|DYLD|GIT|XDG)_.*|PATH|HOME|TMPDIR|ENV|BASH_ENV)$`)
)

func checkModule(m *v1.Module) (problems v1.Problems) {
	refuse := func(wrong bool, key, format string, args ...any) {
		if wrong {
			problems.Add(m.At(key), "module."+key, format, args...)
		}
	}
	paths := slices.Sorted(maps.Keys(m.Files))
	switch {
	case m.Dir != "" && m.Files == nil && m.Address == "":
		refuse(true, "dir", "the folder %s was not read; its files must be sent as files", problem.Quote(m.Dir))
	case m.Dir != "" || (m.Files == nil) == (m.Address == ""):
		refuse(true, "dir", "a module needs one of dir, files and source")
	case m.Files != nil:
		refuse(m.Version != "", "version", "version goes with the source of a module in a registry")
		refuse(!slices.ContainsFunc(paths, isConfiguration), "files", "the module has no .tf or .tofu file at its top")
	default:
		refuse(!isPinned(m), "source", "the source is not pinned; give a registry's NAMESPACE/NAME/SYSTEM an exact version, "+
			"git:: a ?ref= with a whole commit hash, an archive's URL a ?checksum=sha256:, or oci:// a ?digest=")
	}
	for _, path := range paths {
		refuse(
			!fs.ValidPath(path) || path == "." || strings.ContainsAny(path, "\\\x00"),
			"files",
			"%s is not a path within the module",
			problem.Quote(path),
		)
	}
	for _, name := range m.Env {
		refuse(!envName.MatchString(name), "env", "%s is not the name of an environment variable", problem.Quote(name))
		refuse(reservedEnv.MatchString(name), "env", "a template cannot set %s; the server's --tofu-env can", name)
	}
	return problems
}

func isConfiguration(path string) bool {
	name := strings.TrimSuffix(path, ".json")
	return !strings.Contains(name, "/") && (strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu"))
}

// isPinned reports whether the source names code that cannot change.
func isPinned(m *v1.Module) bool {
	address, rest, _ := strings.Cut(m.Address, "?")
	query, err := url.ParseQuery(rest)
	has := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(address, prefix) })
	}
	switch {
	case err != nil:
		return false
	case m.Version != "":
		return registryAddress.MatchString(m.Address) && exactVersion.MatchString(m.Version)
	case has("git::", "git@", "github.com/"):
		return commitHash.MatchString(query.Get("ref"))
	case has("oci://"):
		return contentHash.MatchString(query.Get("digest"))
	}
	return has("https://", "http://") && contentHash.MatchString(query.Get("checksum"))
}
