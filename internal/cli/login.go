package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/pkg/browser"
	"github.com/spf13/cobra"
	"golang.org/x/oauth2"
	"golang.org/x/term"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// login is what slipway login saves. Flags and the environment go before it.
type login struct {
	Server    string `json:"server"`
	Token     string `json:"token"`
	Workspace string `json:"workspace,omitempty"`
	CA        []byte `json:"ca,omitempty"`
	PlainHTTP bool   `json:"plainHTTP,omitempty"`
}

func loginFile() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "slipway", "login.json"), err
}

// savedLogin returns nothing where there is no home, as in an agent's pod.
func savedLogin() (saved login, err error) {
	file, homeless := loginFile()
	text, err := os.ReadFile(file)
	if homeless != nil || errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		return saved, fmt.Errorf("read %s: %w; delete it, and log in again", file, err)
	}
	return saved, nil
}

func (l login) save() error {
	file, err := loginFile()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	text, _ := json.Marshal(l) // It holds only text.
	if err != nil {
		return err
	}
	return renameio.WriteFile(file, text, 0o600)
}

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [SERVER]",
		Short: "Sign in, and remember the server for later commands",
		Long: `Sign in, and remember the server, the workspace and the token for later commands.

It opens the server's sign-in provider in a browser on this machine. Where there is no provider, or
with --with-token, it reads a token from standard input.`,
		Example: `  slipway login https://slipway.example.org --workspace shop
  slipway login https://slipway.example.org --with-token < token`,
		Args: arguments(0, 1),
	}
	c := addConnection(cmd)
	withToken := cmd.Flags().Bool("with-token", false, "read a token, even if the server has a sign-in provider")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the address to open")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			c.server = args[0]
		}
		config, err := c.config()
		if err != nil {
			return err
		}
		token := ""
		config.Token = func() (string, error) { return token, nil }
		server, err := newClient(config)
		if err != nil {
			return err
		}
		methods, unreached := server.Auth().Methods(cmd.Context())
		switch {
		case unreached != nil:
			return unreached
		case c.tokenFile != "":
			token, err = c.token()
		case methods.OIDC && !*withToken:
			token, err = signIn(cmd, server, !*noBrowser)
		default:
			token, err = askForToken(cmd)
		}
		if err == nil {
			err = printIdentity(cmd, server)
		}
		if err != nil {
			return err
		}
		learnCA(cmd.Context(), server)
		return login{config.Server, token, config.Workspace, config.CA, config.PlainHTTP}.save()
	}
	return cmd
}

func askForToken(cmd *cobra.Command) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) }
	if canAsk() {
		fmt.Fprint(cmd.ErrOrStderr(), "Token: ")
		defer fmt.Fprintln(cmd.ErrOrStderr())
		read = func() ([]byte, error) { return term.ReadPassword(int(os.Stdin.Fd())) }
	}
	token, err := read()
	return strings.TrimSpace(string(token)), err
}

// signIn has the browser bring a code back to loopback. Only this process has the verifier that turns it into a session.
func signIn(cmd *cobra.Command, server *client.Client, open bool) (string, error) {
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	verifier := oauth2.GenerateVerifier()
	tokens := make(chan string, 1)
	receiver := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session, err := server.Auth().Redeem(r.Context(), v1.SignInCode{Code: r.FormValue("code"), Verifier: verifier})
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		fmt.Fprintln(w, "You are signed in, and can close this page.")
		select {
		case tokens <- session.Token:
		default:
		}
	})}
	go func() { _ = receiver.Serve(listener) }() // If it fails, no code comes.
	defer func() { _ = receiver.Shutdown(cmd.Context()) }()
	address := server.Auth().SignInURL(listener.Addr().(*net.TCPAddr).Port, oauth2.S256ChallengeFromVerifier(verifier))
	fmt.Fprintln(cmd.ErrOrStderr(), "Sign in with a browser on this machine:", address)
	if open {
		go func() { _ = browser.OpenURL(address) }() // The address has been printed.
	}
	select {
	case token := <-tokens:
		return token, nil
	case <-time.After(10 * time.Minute):
		return "", errors.New("nobody has signed in within ten minutes")
	case <-cmd.Context().Done():
		return "", errors.New("nobody has signed in")
	}
}

func printIdentity(cmd *cobra.Command, server *client.Client) error {
	who, err := server.Auth().Identity(cmd.Context())
	if err != nil {
		return err
	}
	roles := joined(who.Roles)
	for _, addon := range slices.Sorted(maps.Keys(who.Addons)) {
		roles = strings.TrimPrefix(roles+"; for add-on "+addon+" the rights "+joined(who.Addons[addon]), "; ")
	}
	if roles == "" {
		roles = "no role"
	} else if who.PlanOnly {
		roles += ", to plan only"
	}
	return printResult(cmd, nil, "You are %s, in workspace %s: %s.", problem.Printable(who.Name), who.Workspace, roles)
}

func whoamiCommand() *cobra.Command {
	return withServer(&cobra.Command{Use: "whoami", Short: "Print who you are, and your roles in the workspace", Args: arguments(0, 0)},
		func(cmd *cobra.Command, server *client.Client, _ []string) error { return printIdentity(cmd, server) })
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "End the session that login began, and forget its token", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			saved, err := savedLogin()
			if err != nil || saved.Token == "" {
				return err
			}
			server, err := newClient(
				client.Config{Server: saved.Server, CA: saved.CA, PlainHTTP: saved.PlainHTTP, Token: func() (string, error) { return saved.Token, nil }},
			)
			if err == nil {
				err = server.Auth().SignOut(cmd.Context())
			}
			refusal, ok := errors.AsType[*v1.Error](err)
			if err != nil && (!ok || refusal.Status != http.StatusUnauthorized) {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning: the server was not told, so the session lasts until it expires:", err)
			}
			saved.Token = ""
			return printResult(cmd, saved.save(), "Signed out.")
		},
	}
}
