package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func commands(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n`make generate` writes this page from `--help`. Exit status 0 is success, 1 a refusal or failure, 2 that `plan --exit-code` has found\n" +
		"changes, and 3 that an approval is due. Results go to standard output; errors, warnings and progress go to standard error.\n\n")
	for _, group := range root.Groups() {
		var links []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				links = append(links, fmt.Sprintf("[%s](#slipway-%[1]s)", cmd.Name()))
			}
		}
		fmt.Fprintf(&page, "- %s %s\n", group.Title, strings.Join(links, ", "))
	}
	for _, cmd := range root.Commands() {
		describe(&page, cmd, "##")
	}
	return page.String()
}

func describe(page *strings.Builder, cmd *cobra.Command, heading string) {
	if cmd.Hidden {
		return
	}
	fmt.Fprintf(page, "\n%s %s\n\n", heading, cmd.CommandPath())
	if cmd.HasSubCommands() {
		fmt.Fprintf(page, "%s.\n", cmd.Short)
		for _, inner := range cmd.Commands() {
			describe(page, inner, "###")
		}
		return
	}
	fmt.Fprintf(page, "```text\n%s\n\n%s\n", cmd.UseLine(), cmp.Or(cmd.Long, cmd.Short+"."))
	for _, part := range []string{cmd.Example, cmd.LocalFlags().FlagUsages(), cmd.InheritedFlags().FlagUsages()} {
		if part != "" {
			fmt.Fprintf(page, "\n%s\n", strings.TrimRight(part, "\n"))
		}
	}
	page.WriteString("```\n")
}
