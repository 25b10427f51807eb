package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/agent"
)

func clusterCommand() *cobra.Command {
	return parent("cluster", "Work on one cluster: its agent, its machines, its secrets and its history", append(
		machineCommands(),
		refreshProfileCommand(),
		tokenCommand(),
		joinCommand(),
		importClustersCommand(),
		rotateCommand(),
		revealCommand(),
		historyCommand(),
		testClusterCommand(),
		unholdCommand(),
		switchCommand("pause", "Stop enforcement: the agent writes nothing, and reports what differs", client.ClustersClient.Pause),
		switchCommand("resume", "Resume enforcement", client.ClustersClient.Resume),
	)...)
}

func aboutCluster(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: arguments(1, 1), ValidArgsFunction: completeNames(clusterKind())}
}

func addTokenRequest(cmd *cobra.Command) *v1.AgentTokenRequest {
	request := &v1.AgentTokenRequest{}
	cmd.Flags().BoolVar(&request.RevokeOthers, "revoke-others", false, "end the cluster's earlier tokens")
	cmd.Flags().BoolVar(
		&request.Rebind,
		"rebind",
		false,
		"end earlier tokens, and accept an agent in another Kubernetes cluster, such as a rebuilt one",
	)
	return request
}

func tokenCommand() *cobra.Command {
	cmd := aboutCluster("token NAME", "Print a new agent token")
	cmd.Long = `Print a new agent token, and nothing else. It is good for this cluster only, and can read its secrets.`
	cmd.Example = `  slipway cluster token dev > dev.token
  slipway cluster token dev --revoke-others`
	request := addTokenRequest(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		token, err := server.Clusters().CreateAgentToken(cmd.Context(), args[0], *request)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), token.Token)
		}
		return err
	})
}

func joinCommand() *cobra.Command {
	cmd := aboutCluster("join NAME", "Print the manifests that run the agent, with a new token")
	cmd.Example = `  slipway cluster join dev --image registry.example.org/slipway:1 | kubectl apply -f -
  slipway cluster join edge --api-server 192.0.2.10:6443 --env HTTPS_PROXY=http://proxy:3128`
	request := addTokenRequest(cmd)
	flags := addInstall(cmd)
	apiServer := cmd.Flags().String(
		"api-server",
		"",
		"HOST:PORT of the API server, to run on the node's network before there is a network plugin or kube-proxy",
	)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if _, _, err := net.SplitHostPort(*apiServer); *apiServer != "" && err != nil {
			return fmt.Errorf("--api-server takes HOST:PORT: %w", err)
		}
		install, err := flags()
		if err != nil {
			return err
		}
		token, err := server.Clusters().CreateAgentToken(cmd.Context(), args[0], *request)
		if err != nil {
			return err
		}
		warnOfLoopback(cmd, token.URL)
		install.AgentToken, install.APIServer, install.PlainHTTP = *token, *apiServer, strings.HasPrefix(token.URL, "http://")
		manifests, err := install.Manifests()
		for i := 0; i < len(manifests) && err == nil; i++ {
			fmt.Fprintln(cmd.OutOrStdout(), "---")
			err = printYAML(cmd.OutOrStdout(), manifests[i])
		}
		return err
	})
}

// addInstall adds the flags that describe an agent in a cluster.
func addInstall(cmd *cobra.Command) func() (agent.Install, error) {
	image := cmd.Flags().String("image", "", "the agent's image (default: the server's --agent-image-name, or else the one that make image builds)")
	env := cmd.Flags().StringArray("env", nil, "NAME=VALUE for the agent, such as HTTPS_PROXY; may repeat")
	return func() (agent.Install, error) {
		install := agent.Install{Image: *image, LocalImage: "slipway:" + imageTag(), Env: map[string]string{}}
		for _, setting := range *env {
			name, value, ok := strings.Cut(setting, "=")
			install.Env[name] = value
			if !ok {
				return install, fmt.Errorf("--env takes NAME=VALUE, not %q", setting)
			}
		}
		return install, nil
	}
}

func warnOfLoopback(cmd *cobra.Command, server string) {
	if u, err := client.ParseURL(server); err == nil && client.IsLoopback(u.Hostname()) {
		fmt.Fprintf(
			cmd.ErrOrStderr(),
			"warning: a pod cannot reach the server at %s; start the server with --listen and --url, or run slipway agent beside it\n",
			server,
		)
	}
}

func rotateCommand() *cobra.Command {
	cmd := aboutCluster("rotate (NAME | --selector SELECTOR) KEY...", "Make generated values anew, through a plan")
	cmd.Long = `Make generated values anew, through a plan. Rotating a ca also issues its certificates again.
The key of dc_sshPrivateKey and dc_sshPublicKey is dc_sshKey.

slipway describe cluster lists the keys. One value of a chart is chart:GROUP/NAME, and all of them are chart:GROUP.
For the values of an add-on, write NAME/ADDON.`
	cmd.Example = `  slipway cluster rotate dev dbPassword --wait
  slipway cluster rotate --selector env=prod chart:db/tls-secrets/cert`
	selector := cmd.Flags().StringP("selector", "l", "", "rotate in all clusters that have these labels and the value, in place of NAME")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *selector != "" {
			return arguments(1, math.MaxInt)(cmd, args)
		}
		return arguments(2, math.MaxInt)(cmd, args)
	}
	a := addApplying(cmd).withPolicy(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if *selector != "" {
			return a.apply(cmd, server, v1.Change{RotateSelected: &v1.Rotation{Selector: *selector, Keys: args}})
		}
		return a.apply(cmd, server, v1.Change{Rotate: map[string][]string{args[0]: args[1:]}})
	})
}

func revealCommand() *cobra.Command {
	cmd := aboutCluster("reveal NAME KEY", "Print a password or a generated value. That is logged")
	cmd.Example, cmd.Args = `  slipway cluster reveal dev dbPassword`, arguments(2, 2)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		secret, err := server.Clusters().Reveal(cmd.Context(), args[0], args[1])
		if err != nil {
			return err
		}
		var text string
		if json.Unmarshal(secret.Value, &text) != nil {
			text = string(secret.Value)
		}
		return printResult(cmd, nil, "%s", text)
	})
}

func unholdCommand() *cobra.Command {
	cmd := aboutCluster("unhold [NAME...]", "After a restore, show how clusters differ from the backup, and release them")
	cmd.Long = cmd.Short + `.

Each agent tries its restored revision in a dry run. To keep a later change, apply it first: a held
cluster's agent gets nothing until now. That release deletes nothing that the backup does not know.
If it may replace a generated value that the restore has lost, the plan names the value and waits for approval.`
	cmd.Args = arguments(0, math.MaxInt)
	a := addApplying(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, names []string) error {
		const patience = 90 // Seconds. An agent may be in a poll from before the restore.
		return a.apply(cmd, server, v1.Change{Unhold: &v1.Unhold{Clusters: names}, Live: patience})
	})
}

func switchCommand(verb, short string, call func(client.ClustersClient, context.Context, string) error) *cobra.Command {
	return withServer(aboutCluster(verb+" NAME", short), func(cmd *cobra.Command, server *client.Client, args []string) error {
		return printResult(cmd, call(server.Clusters(), cmd.Context(), args[0]), "Cluster %s is %sd.", args[0], verb)
	})
}
