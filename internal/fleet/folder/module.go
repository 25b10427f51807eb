package folder

import (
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
	files := &v1.Node{Key: "files", Kind: v1.MapNode, At: dir.At}
	if err := f.addModuleFiles(files, dir, "."); err != nil {
		f.problems.Add(dir.At, "dir", "dir: read %s: %v", Beside(dir.At, dir.Text), cause(err))
	}
	*dir = *files
}

// addModuleFiles adds the files in and below a folder of a module. It follows no link to a folder.
func (f *file) addModuleFiles(files, dir *v1.Node, inner string) error {
	root := Beside(dir.At, dir.Text)
	entries, err := f.Disk().ReadDir(filepath.Join(root, inner))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(inner, entry.Name())
		file := filepath.Join(root, name)
		leftOut := notOfModule.MatchString(entry.Name()) && name != ".terraform.lock.hcl"
		switch {
		case leftOut && entry.IsDir():
		case leftOut:
			f.uses = append(f.uses, file)
		case entry.IsDir():
			if err := f.addModuleFiles(files, dir, name); err != nil {
				return err
			}
		default:
			text, _ := f.use(&v1.Node{Text: path.Join(dir.Text, name), At: dir.At}, "dir")
			files.Items = append(files.Items, &v1.Node{
				Key: name, Kind: v1.StringNode, Text: text, Block: true, At: v1.Position{File: file},
			})
		}
	}
	return nil
}
