package folder

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// notOfModule matches what editors and manual runs leave in a module's folder. States and variable files may hold
// passwords.
var notOfModule = regexp.MustCompile(`^\.|~$|\.(tfstate|tfvars|tfplan)(\.|$)`)

// inlineModule turns `dir: NAME` into the files in that folder.
func (f *file) inlineModule(module *v1.Node) {
	dir := module.Get("dir")
	if !dir.Scalar() || module.Get("files") != nil {
		return
	}
	root := Beside(dir.At, dir.Text)
	files := &v1.Node{Key: "files", Kind: v1.MapNode, At: dir.At}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		file := filepath.Join(root, name)
		leftOut := notOfModule.MatchString(path.Base(name)) && name != ".terraform.lock.hcl"
		switch {
		case leftOut && entry.IsDir():
			return fs.SkipDir
		case leftOut:
			f.uses = append(f.uses, file)
		case !entry.IsDir():
			text, _ := f.use(&v1.Node{Text: path.Join(dir.Text, name), At: dir.At}, "dir")
			files.Items = append(files.Items, &v1.Node{
				Key: name, Kind: v1.StringNode, Text: text, Block: true, At: v1.Position{File: file},
			})
		}
		return nil
	})
	if err != nil {
		f.problems.Add(dir.At, "dir", "dir: read %s: %v", root, cause(err))
	}
	*dir = *files
}
