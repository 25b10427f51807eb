package document

import (
	"path"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

const foreignDocument = "this is not a Slipway document, which has apiVersion " + v1.APIVersion + " and a kind; " +
	"name manifests in a group, with file or dir, and list other files in .slipwayignore"

// summarizeForeign keeps one problem for each of the first files with documents of others, and one for all the rest.
// A repository that moves in may have thousands.
func summarizeForeign(problems v1.Problems) v1.Problems {
	const maxFiles = 5
	seen := map[string]bool{}
	var folders []string
	var last v1.Position
	problems = slices.DeleteFunc(problems, func(p v1.Problem) bool {
		if p.Message != foreignDocument || p.File == "" {
			return false
		}
		repeated := seen[p.File]
		seen[p.File] = true
		if !repeated && len(seen) > maxFiles {
			folders, last = append(folders, path.Dir(strings.ReplaceAll(p.File, `\`, "/"))), p.Position
		}
		return repeated || len(seen) > maxFiles
	})
	if len(folders) == 1 {
		problems.Add(last, "apiVersion", foreignDocument)
	} else if folders != nil {
		problems.Add(last, "apiVersion", "this and %s are not Slipway documents either, in %s",
			problem.Count(len(folders)-1, "more file"), problem.Names("folder", slices.Compact(slices.Sorted(slices.Values(folders)))))
	}
	return problems
}
