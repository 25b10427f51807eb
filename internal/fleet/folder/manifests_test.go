package folder_test

import (
	"fmt"
	"strings"
	"testing"
)

// describe returns NAME or NAMESPACE/NAME for each object.
func describe(objects []any) string {
	var names []string
	for _, object := range objects {
		metadata := object.(map[string]any)["metadata"].(map[string]any)
		names = append(names, strings.TrimPrefix(fmt.Sprint(metadata["namespace"], "/", metadata["name"]), "<nil>/"))
	}
	return strings.Join(names, " ")
}

func crd(kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.example.org},
  spec: {group: example.org, scope: %[3]s, names: {kind: %[2]s, plural: %[1]ss},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
`, strings.ToLower(kind), kind, scope)
}

func custom(kind string) string {
	return fmt.Sprintf("{apiVersion: example.org/v1, kind: %s, metadata: {name: %s}}\n---\n", kind, strings.ToLower(kind))
}

func TestWhatAFolderGives(t *testing.T) {
	t.Parallel()
	const group, inShop = "{name: g, dir: m}", "{name: g, dir: m, namespace: shop}"
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: Invalid_Name}}"
	a := configMap("a")
	for name, c := range map[string]struct {
		groups string
		files  files
		// want is the objects, or the start of the only error.
		want string
	}{
		"the order of paths": {group, files{"m/b.yaml": configMap("b"), "m/a/z.YML": a, "m/.c.yaml": configMap("c"), "m/d.txt": "d"}, "a b"},
		"a template":         {group, files{"m/a.yaml": configMap(`"{{ .Cluster.Name }}-x"`)}, "a-x"},
		"verbatim":           {"{name: g, dir: m, verbatim: true}", files{"m/a.yaml": a + "# {{ nonsense"}, "a"},
		"exclusions":         {"{name: g, dir: m, exclude: ['*.draft.yaml', ./k]}", files{"m/a.yaml": a, "m/x/a.draft.yaml": a, "m/k/kustomization.yaml": ""}, "a"},
		"beside documents":   {"{name: g, dir: .}", files{"a.yaml": a}, "a"},

		"a namespace is a default": {inShop, files{"m/a.yaml": a + "---\n" + configMap("b, namespace: own")}, "shop/a own/b"},
		"also for a body":          {"{name: g, file: a.yaml, namespace: shop}", files{"a.yaml": "{apiVersion: v1, kind: List, items: [" + strings.TrimSuffix(custom("Thing"), "---\n") + "]}"}, "shop/thing"},
		"not for the next group":   {inShop + ", {name: h, file: b.yaml}", files{"m/a.yaml": a, "b.yaml": configMap("b")}, "shop/a b"},
		"not for a built-in kind":  {inShop, files{"m/a.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}"}, "a"},
		"as an earlier CRD says":   {inShop, files{"m/a.yaml": crd("Wide", "Cluster") + crd("Local", "Namespaced") + custom("Wide") + custom("Local")}, "wides.example.org locals.example.org wide shop/local"},
		"as a later CRD says":      {inShop + ", {name: h, file: crd.yaml}", files{"m/a.yaml": custom("Wide") + custom("Unknown"), "crd.yaml": crd("Wide", "Cluster")}, "wide shop/unknown wides.example.org"},

		"a mistake":        {group, files{"m/x/a.yaml": a + "dta: {}\n"}, `m/x/a.yaml:5: cluster a: ConfigMap a: unknown field "dta"`},
		"no kind":          {group, files{"m/a.yaml": "metadata: {name: a}\napiVersion: v1\n"}, "m/a.yaml:1: cluster a: an object needs kind"},
		"no manifests":     {group, files{"m/a.txt": ""}, "t.yaml:2: dir: m has no manifests"},
		"no folder":        {group, files{}, "t.yaml:2: dir: read m: no such file"},
		"a kustomization":  {group, files{"m/kustomization.yaml": ""}, "t.yaml:2: dir: m/kustomization.yaml is a kustomization"},
		"a link outside":   {group, files{"m/a.yaml": "-> ../../a.yaml", "../a.yaml": a}, "t.yaml:2: dir: the link m/a.yaml: it is outside"},
		"a link into .git": {group, files{"m/a.yaml": "-> ../.git/config", ".git/config": "[http]"}, "t.yaml:2: dir: the link m/a.yaml: it is a part of .git"},
		"a folder outside": {"{name: g, dir: ../m}", files{"../m/a.yaml": a}, `t.yaml:2: dir: "../m": it is outside`},
		"a body too":       {"{name: g, dir: m, body: '# x'}", files{"m/a.yaml": a}, "t.yaml:2: template t v1: a group takes only one of"},

		"an overlay that no group names": {group, files{"m/a.yaml": a, "k/kustomization.yaml": "", "k/x/s.yaml": secret, "k/b.yaml": "[{{"}, "a"},
		"a document in it is still read": {group, files{"m/a.yaml": a, "k/kustomization.yaml": "", "k/b.yaml": "{apiVersion: slipwya.dev/v1, kind: Cluster}"}, "k/b.yaml:1: this is not a Slipway document"},
		"also one that does not parse":   {group, files{"m/a.yaml": a, "k/Chart.yaml": "", "k/b.yaml": "{apiVersion: slipway.dev/v1"}, "k/b.yaml:1: invalid YAML"},
		"and a Secret at the top":        {group, files{"m/a.yaml": a, "kustomization.yaml": "", "s.yaml": secret}, "s.yaml:1: secret Invalid_Name"},
		"a body hides no document":       {group, files{"m/a.yaml": a + "# dir: ..\n{{ if true }}{{ end }}"}, "a"},
		"an ignore file":                 {group, files{"m/a.yaml": a, "b.yaml": a, "x/c.yaml": a, ".slipwayignore": "\ufeff/*\r\n!/t.yaml\r\n"}, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects, errors := renderFolder(t, c.files.write(t, c.groups))
			if errors == "" && describe(objects) != c.want || errors != "" && (!strings.HasPrefix(errors, c.want) || !strings.Contains(c.want, ": ") || strings.Contains(errors, "\n")) {
				t.Errorf("got %s%s\nwant %s", describe(objects), errors, c.want)
			}
		})
	}
}

func TestManyStrayFilesAreSummarized(t *testing.T) {
	t.Parallel()
	strays := files{}
	for i := range 100 {
		strays[fmt.Sprintf("%d/%d.yaml", i/50, i)] = configMap("a") + "---\n" + configMap("b")
	}
	_, errors := renderFolder(t, strays.write(t, ""))
	if strings.Count(errors, "\n") != 5 || !strings.Contains(errors, "this and 94 more files are not Slipway documents either, in folders 0, 1") {
		t.Error(errors)
	}
}
