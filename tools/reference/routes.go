package main

import (
	_ "embed"
	"fmt"
	"path"
	"strings"

	"github.com/tidwall/gjson"
)

// goClient is the page's last section.
//
//go:embed go_client.md
var goClient string

func routes(description string) string {
	var page strings.Builder
	page.WriteString("# Routes\n\n`make generate` writes this page from [the OpenAPI description](openapi.json), which has the shapes that it names.\n" +
		"[Running the server](server.md#http-api) tells of tokens, errors, lists and limits.\n")
	for _, part := range [][2]string{{"/v1/", "Clients"}, {"/api/v1/", "Commander's scripts"}, {"/agent_api/", "Agents"}, {"/auth/", "Signing in"}} {
		fmt.Fprintf(&page, "\n## %s\n\n| route | does | takes | gives |\n| --- | --- | --- | --- |\n", part[1])
		for address, methods := range gjson.Get(description, "paths").ForEach {
			for method, operation := range methods.ForEach {
				if strings.HasPrefix(address.Str, part[0]) {
					fmt.Fprintf(&page, "| `%s %s` | %s | %s | %s |\n", strings.ToUpper(method.Str), address.Str, operation.Get("summary").Str,
						strings.Join(inputs(operation), ", "), shape(operation.Get("responses.2*")))
				}
			}
		}
	}
	page.WriteString(goClient)
	return page.String()
}

func inputs(operation gjson.Result) (names []string) {
	for _, name := range operation.Get(`parameters.#(in=="query")#.name`).Array() {
		names = append(names, "`?"+name.Str+"`")
	}
	if body := shape(operation.Get("requestBody")); body != "" {
		names = append(names, body)
	}
	return names
}

// shape returns the name of a body's schema, if it has one.
func shape(body gjson.Result) string {
	if reference := body.Get("content.application/json.schema.$ref"); reference.Exists() {
		return path.Base(reference.Str)
	}
	return ""
}
