package document

import (
	"io/fs"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// The drivers.
const (
	Attach     = "attach"
	Kubeadm    = "kubeadm"
	OpenTofu   = "opentofu"
	ClusterAPI = "cluster-api"
)

// DriverSection is a section of documents for the driver, or of the variables of a module.
type DriverSection struct {
	Section
	Module *Module `json:"module,omitempty" doc:"For opentofu: the module to run. The body is then a map of its variables."`
}

// Module is code that the server runs. No part of it is a template, so no value can change what an admin has published.
type Module struct {
	tree.Source `json:"-"`

	Dir     string            `json:"dir,omitempty" doc:"A folder that holds the module, relative to this document."`
	Files   map[string]string `json:"files,omitempty" doc:"The module's files, by their paths."`
	Address string            `json:"source,omitempty" doc:"A module elsewhere: in a registry, with version; in Git, with ?ref=COMMIT; an archive, with ?checksum=sha256:SUM; or in an OCI registry, with ?digest=."`
	Version string            `json:"version,omitempty" doc:"One exact version of a module in a registry."`
	Env     []string          `json:"env,omitempty" doc:"The keys of the body that are environment variables, such as AWS_SECRET_ACCESS_KEY."`
}

// Module returns the one that the driver runs, or nil.
func (i Infrastructure) Module() *Module {
	if at := slices.IndexFunc(i.Sections, func(s DriverSection) bool { return s.Module != nil }); at >= 0 {
		return i.Sections[at].Module
	}
	return nil
}

func (i Infrastructure) check() (problems problem.List) {
	for _, section := range i.Sections {
		problems.Merge(section.check())
		switch module := section.Module; {
		case module == nil:
		case i.Driver != OpenTofu:
			problems.Add(module.At(), "module", "a module needs driver: opentofu")
		case module != i.Module():
			problems.Add(module.At(), "module", "a template has one module; call the others from that")
		default:
			problems.Merge(module.check())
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

func (m *Module) check() (problems problem.List) {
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
		refuse(!m.pinned(), "source", "the source is not pinned; give a registry's NAMESPACE/NAME/SYSTEM an exact version, "+
			"git:: a ?ref= with a whole commit hash, an archive's URL a ?checksum=sha256:, or oci:// a ?digest=")
	}
	for _, path := range paths {
		refuse(!fs.ValidPath(path) || path == "." || strings.ContainsAny(path, "\\\x00"), "files", "%s is not a path within the module", problem.Quote(path))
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

// pinned reports whether the source names code that cannot change.
func (m *Module) pinned() bool {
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
