package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func stateCommand() *cobra.Command {
	cmd := aboutCluster("state NAME", "Print OpenTofu's state of a cluster, with its secrets, or replace it. That is logged")
	cmd.Long = cmd.Short + ".\n\n--push takes only a state that has the stored one's lineage and a higher serial."
	cmd.Example = `  slipway cluster state oslo-1 > oslo-1.tfstate
  slipway cluster state oslo-1 --push errored.tfstate`
	file := cmd.Flags().String("push", "", "replace the state with this file; - is standard input")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if cmd.Flags().Changed("push") {
			return pushState(cmd, server, args[0], *file)
		}
		state, err := server.Clusters().TofuState(cmd.Context(), args[0])
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(), state.Text)
		}
		return err
	})
}

func pushState(cmd *cobra.Command, server *client.Client, cluster, file string) error {
	text, err := readState(cmd.InOrStdin(), file)
	if err != nil {
		return err
	}
	pushed, err := server.Clusters().PushTofuState(cmd.Context(), cluster, v1.TofuState{Text: string(text)})
	if err != nil {
		return err
	}
	return printResult(cmd, nil, "Stored serial %d, with %s. If a task has stopped, go on with: slipway cluster retry %s",
		pushed.Serial, problem.Count(pushed.Resources, "resource"), cluster)
}

func readState(in io.Reader, file string) ([]byte, error) {
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }() // It is only read.
		in = opened
	}
	saved, err := io.ReadAll(io.LimitReader(in, v1.MaxStateBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the state: %w", err)
	}
	if len(saved) > v1.MaxStateBytes {
		return nil, fmt.Errorf("%s exceeds the limit of %d MiB", file, v1.MaxStateBytes>>20)
	}
	text, problems := document.Text(file, saved)
	if problems.Failed() {
		return nil, problems
	}
	return text, nil
}
