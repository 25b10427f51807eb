package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The template makes 30 objects, by about 500 different paths.
var (
	//go:embed workload/parameters.yaml
	parameters string
	//go:embed workload/apps.yaml
	body string
)

// values returns the same values for a cluster's number in every run.
func values(i int) map[string]any {
	draw := rand.New(rand.NewPCG(uint64(i), 0))
	debug, peers := []string{}, []string{}
	for _, app := range []string{"web", "api", "cart", "search", "billing", "stock"} {
		if draw.IntN(2) == 0 {
			debug = append(debug, app)
		}
	}
	for step := range draw.IntN(4) {
		peers = append(peers, fmt.Sprintf("site-%06d", i+step+1))
	}
	return map[string]any{
		"site": fmt.Sprintf("site-%06d", i), "region": []string{"north", "south", "east", "west"}[draw.IntN(4)],
		"replicas": 1 + draw.IntN(5), "memory": 128 + draw.IntN(3968), "tls": draw.IntN(5) > 0, "debug": debug, "peers": peers,
	}
}

func valuesJSON(i int) []byte {
	text, _ := json.Marshal(values(i)) // It holds only what JSON can.
	return text
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	return err
}

// writeFleet writes a version of the template, and clusters that run it. Each version has other images.
func writeFleet(dir string, clusters, version int) error {
	return writeClusters(dir, 0, clusters, version)
}

// writeClusters is writeFleet for the clusters with a range of numbers.
func writeClusters(dir string, from, to, version int) error {
	err := writeFiles(dir, map[string]string{
		"apps.yaml": strings.ReplaceAll(body, ":1.0.0", fmt.Sprintf(":%d.0.0", version)),
		"template.yaml": "apiVersion: slipway.dev/v1\nkind: Template\nmetadata: {name: shop}\nspec:\n  version: " + strconv.Itoa(version) + "\n  groups: [{name: apps, file: apps.yaml}]\n" +
			"  parameters:\n  " + strings.ReplaceAll(parameters, "\n", "\n  "),
	})
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "clusters.yaml"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for i := from; i < to; i++ {
		fmt.Fprintf(w, "---\napiVersion: slipway.dev/v1\nkind: Cluster\nmetadata:\n  name: site-%06d\nspec:\n  template: {name: shop, version: %d}\n  values: %s\n", i, version, valuesJSON(i))
	}
	return errors.Join(w.Flush(), file.Close())
}

// writeChart writes the same template as a Helm chart, with the first cluster's values.
func writeChart(dir string) error {
	return writeFiles(dir, map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "values.yaml": string(valuesJSON(0)),
		"templates/apps.yaml": "{{- with .Values }}\n" + body + "{{- end }}\n",
	})
}
