package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// defaultListen is where a server listens, and so where clients look, unless they are told otherwise.
const defaultListen = "127.0.0.1:8420"

// connection is the flags of a command that calls the server. The token is
// never a flag's value, which every user of the machine could see.
type connection struct {
	server, workspace, tokenFile, caFile string
	// saved is the login for this server, once config has found one.
	saved     login
	plainHTTP bool
}

func addConnection(cmd *cobra.Command) *connection {
	c := &connection{}
	cmd.Flags().StringVar(&c.server, "server", "", "the server's URL (default $SLIPWAY_SERVER, else that of login, else http://"+defaultListen+")")
	cmd.Flags().StringVar(&c.workspace, "workspace", "", "the workspace (default $SLIPWAY_WORKSPACE, else that of login, else the token's own)")
	cmd.Flags().StringVar(&c.tokenFile, "token-file", "", "a file that holds the token (default: the token in $SLIPWAY_TOKEN)")
	cmd.Flags().StringVar(&c.caFile, "ca-file", "", "PEM certificates that verify the server (default $SLIPWAY_CA_FILE)")
	cmd.Flags().BoolVar(&c.plainHTTP, "plain-http", false, "allow http:// to a host that is not loopback")
	return c
}

var errNoToken = errors.New("there is no token; run slipway login, set SLIPWAY_TOKEN, or name a file that holds one with --token-file")

// named reports whether the user has said which server to call.
func (c *connection) named() bool { return c.server+c.tokenFile+os.Getenv("SLIPWAY_SERVER") != "" }

func (c *connection) token() (string, error) {
	token := cmp.Or(os.Getenv("SLIPWAY_TOKEN"), c.saved.Token)
	if c.tokenFile != "" {
		saved, err := os.ReadFile(c.tokenFile)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		text, _ := document.Text(c.tokenFile, saved) // What is not text is no token either.
		token = string(text)
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", errNoToken
	}
	return token, nil
}

// config never takes a saved token to another server than the one that it is for.
func (c *connection) config() (client.Config, error) {
	saved, err := savedLogin()
	config := client.Config{
		Server: strings.TrimSuffix(cmp.Or(c.server, os.Getenv("SLIPWAY_SERVER"), saved.Server, "http://"+defaultListen), "/"),
		Token:  c.token,
	}
	if config.Server == saved.Server {
		c.saved = saved
	}
	config.Workspace = cmp.Or(c.workspace, os.Getenv("SLIPWAY_WORKSPACE"), c.saved.Workspace)
	config.CA = c.saved.CA
	config.PlainHTTP = c.plainHTTP || c.saved.PlainHTTP
	file := cmp.Or(c.caFile, os.Getenv("SLIPWAY_CA_FILE"))
	if file != "" && err == nil {
		if config.CA, err = os.ReadFile(file); err != nil {
			err = fmt.Errorf("read the server's CA: %w", err)
		}
	}
	return config, err
}

func (c *connection) open() (*client.Client, error) {
	config, err := c.config()
	if err == nil {
		_, err = c.token()
	}
	if err != nil {
		return nil, err
	}
	return newClient(config)
}

// withServer gives a command the connection flags, and runs it with a client.
func withServer(cmd *cobra.Command, run func(cmd *cobra.Command, server *client.Client, args []string) error) *cobra.Command {
	c := addConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := c.open()
		if err != nil {
			return err
		}
		if err := run(cmd, server, args); err != nil {
			return err
		}
		learnCA(cmd.Context(), server)
		return nil
	}
	return cmd
}

// completeNames completes the first argument with the names of a kind, from the server in the environment.
func completeNames(k kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		server, err := new(connection).open()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var names []string
		if _, rows, err := k.list(cmd.Context(), server, ""); err == nil {
			for _, row := range rows[1:] {
				names = append(names, fmt.Sprint(row[0]))
			}
		}
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}
