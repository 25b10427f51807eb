package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/operator"
	"github.com/slipway-fleet/slipway/internal/operator/syncer"
)

func operatorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Serve platform APIs, and Slipway's own kinds, in a Kubernetes cluster",
		Long: `Serve platform APIs in a Kubernetes cluster: each XRD becomes a CRD, and each XR what its Composition says.

With --server it also serves Template, Catalog, Cluster, ClusterProfile and RolloutPolicy, and each template that has
spec.api as a kind of its own, in the namespaces that --bind names. Its token needs the roles author and policy.

Run it in the cluster, or anywhere with --kubeconfig. Of several, one leads. Where Crossplane runs, it leaves
platform APIs to that.`,
		Example: `  slipway operator --kubeconfig dev.kubeconfig
  slipway operator --function function-kcl=127.0.0.1:9443
  slipway operator --server https://slipway.example.org:8420 --token-file operator.token --bind fleet=default`,
		Args: arguments(0, 0),
	}
	var config operator.Config
	cmd.Flags().StringVar(&config.Namespace, "namespace", agent.Namespace, "where it keeps its lease and its webhook's keys")
	cmd.Flags().StringVar(&config.HealthListen, "health-listen", "", "an address for /healthz and /readyz")
	cmd.Flags().StringVar(&config.MetricsListen, "metrics-listen", "", "an address for /metrics")
	cluster := addKubeconfig(cmd)
	functions := addFunctions(cmd)
	syncConfig := addSyncFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Cluster, err = cluster(); err != nil {
			return err
		}
		if config.Functions, err = functions(); err != nil {
			return err
		}
		if config.Sync, err = syncConfig(); err != nil {
			return err
		}
		config.Log = logger(cmd)
		klog.SetSlogLogger(config.Log)
		log.SetLogger(logr.FromSlogHandler(config.Log.Handler()))
		return operator.Run(cmd.Context(), config)
	}
	return cmd
}

// addSyncFlags adds the flags for Slipway's own kinds. Without a server or a binding, they give nil.
func addSyncFlags(cmd *cobra.Command) func() (*syncer.Config, error) {
	config := &syncer.Config{}
	server := addConnection(cmd)
	flags := cmd.Flags()
	flags.StringToStringVar(&config.Bindings, "bind", nil, "NAMESPACE=WORKSPACE, whose resources are sent there with the operator's token; may repeat")
	flags.StringVar(&config.Source, "source", "", "its name on the server (default: one made from the cluster's identity)")
	flags.DurationVar(&config.Quiet, "quiet-time", 2*time.Second, "how long resources must have stopped changing before they become one plan")
	flags.StringVar(
		&config.WebhookListen,
		"webhook-listen",
		"",
		"an address for the conversion webhook (default :9443, or with --kubeconfig a free port of loopback)",
	)
	flags.StringVar(
		&config.WebhookURL,
		"webhook-url",
		"",
		"where the API server reaches that (default: the Service slipway-operator, or that port of loopback)",
	)
	_ = flags.MarkHidden("workspace") // addConnection has added it.
	return func() (_ *syncer.Config, err error) {
		switch {
		case server.workspace != "":
			return nil, fmt.Errorf("bind a namespace to the workspace instead: --bind NAMESPACE=%s", server.workspace)
		case len(config.Bindings) == 0 && server.server == "":
			return nil, nil
		case len(config.Bindings) == 0:
			return nil, errors.New("no namespace is bound to a workspace; give --bind NAMESPACE=WORKSPACE, as in --bind fleet=default")
		}
		for namespace, workspace := range config.Bindings {
			if len(slices.Concat(validation.IsDNS1123Label(namespace), validation.IsDNS1123Label(workspace))) > 0 {
				return nil, fmt.Errorf("--bind %s=%s is not NAMESPACE=WORKSPACE", namespace, workspace)
			}
		}
		config.WebhookListen = cmp.Or(config.WebhookListen, map[bool]string{true: "127.0.0.1:0", false: ":9443"}[flags.Changed("kubeconfig")])
		if config.Server, err = server.config(); err == nil {
			_, err = server.token()
		}
		return config, err
	}
}
