package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway-fleet/slipway/test/lab"
)

// charts is a script's Helm repository, with the chart shop. It answers only with ?token=hunter2.
//
//	charts serve             start it, and set REPO to its URL without the token
//	charts add VERSION NOTE  add or replace a version, whose ConfigMap has the note
func charts(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs("repository")
	ts.Check(os.MkdirAll(dir, 0o755))
	if args[0] == "serve" {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery != "token=hunter2" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
		}))
		ts.Defer(server.Close)
		ts.Setenv("REPO", server.URL)
		ts.Setenv("HOST", server.Listener.Addr().String())
		ts.Setenv("HOME", ts.MkAbs("home"))
		return
	}
	packed, err := lab.Pack(fstest.MapFS{
		"shop/Chart.yaml":       {Data: []byte("{apiVersion: v2, name: shop, version: " + args[1] + "}")},
		"shop/templates/a.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {note: " + args[2] + "}}")},
	})
	ts.Check(err)
	ts.Check(os.WriteFile(filepath.Join(dir, args[1]+".tgz"), packed, 0o644))
	archives, err := filepath.Glob(filepath.Join(dir, "*.tgz"))
	ts.Check(err)
	index := "entries:\n  shop:\n"
	for _, archive := range archives {
		name := filepath.Base(archive)
		index += fmt.Sprintf("    - {version: %s, urls: [%s]}\n", strings.TrimSuffix(name, ".tgz"), name)
	}
	ts.Check(os.WriteFile(filepath.Join(dir, "index.yaml"), []byte(index), 0o644))
}

func expand(ts *testscript.TestScript, _ bool, files []string) {
	variable := regexp.MustCompile(`\$[A-Z]+`)
	for _, file := range files {
		text := variable.ReplaceAllStringFunc(ts.ReadFile(file), func(name string) string { return ts.Getenv(name[1:]) })
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(text), 0o644))
	}
}
