package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// format is the value of -o.
type format struct {
	value   string
	choices []string
}

// addFormat adds -o to a command. The first choice is the default.
func addFormat(cmd *cobra.Command, choices ...string) *format {
	f := &format{choices[0], choices}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return f
}

func (f *format) String() string { return f.value }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		return fmt.Errorf("use one of %s", strings.Join(f.choices, ", "))
	}
	f.value = value
	return nil
}

// print writes a value as JSON or YAML, or else calls forPeople.
func (f *format) print(w io.Writer, value any, forPeople func()) error {
	switch f.value {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		return printYAML(w, value)
	}
	forPeople()
	return nil
}

func printYAML(w io.Writer, value any) error {
	text, err := tree.Documents(value)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

// printResult prints what has been done, unless it has failed.
func printResult(cmd *cobra.Command, err error, format string, args ...any) error {
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	}
	return err
}

// table is rows of cells that line up.
type table [][]any

func (t *table) add(cells ...any) { *t = append(*t, cells) }

func (t table) print(w io.Writer, indent string) {
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for _, cell := range row {
			fmt.Fprint(writer, problem.Printable(fmt.Sprint(cell)), "\t")
		}
		fmt.Fprintln(writer)
	}
	_ = writer.Flush() // A builder takes all.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, indent+strings.TrimRight(line, " \n"))
	}
}

func short(digest string) string { return digest[:min(12, len(digest))] }

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func ago(t *time.Time) string {
	if t == nil {
		return "never"
	}
	return duration.HumanDuration(max(time.Since(*t), 0)) + " ago"
}

// writeFile writes a file that anyone may read, and creates its folder if that is missing.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("create the folder of %s: %w", path, err)
	}
	return os.WriteFile(path, content, 0o644)
}
