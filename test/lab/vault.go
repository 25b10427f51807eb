package lab

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const vaultVersion = "1.21"

// Vault is a HashiCorp Vault on loopback that keeps everything in memory. It is a real OpenID Connect provider.
type Vault struct {
	*Process
	// Token is its root token.
	URL, Token string
}

// StartVault starts one, with its log in a folder.
func StartVault(ctx context.Context, dir string) (*Vault, error) {
	programs, err := Conda(ctx, "vault-"+vaultVersion, "vault="+vaultVersion)
	if err != nil {
		return nil, err
	}
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("find a port for Vault: %w", err)
	}
	address := free.Addr().String()
	_ = free.Close() // Vault says so if it cannot have the port.

	v := &Vault{URL: "http://" + address, Token: rand.Text()}
	cmd := exec.CommandContext(ctx, filepath.Join(programs, "vault"), "server", "-dev", "-dev-no-store-token",
		"-dev-listen-address", address, "-dev-root-token-id", v.Token)
	cmd.Env = []string{"HOME=" + dir}
	v.Process, err = start(cmd, filepath.Join(dir, "vault.log"))
	if err != nil {
		return nil, fmt.Errorf("start Vault: %w", err)
	}
	for {
		log, _ := os.ReadFile(v.Log) // It is read again.
		if strings.Contains(string(log), "Root Token:") {
			return v, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-v.Ended:
			log, _ = os.ReadFile(v.Log)
			return nil, fmt.Errorf("start Vault: %s", log)
		}
	}
}
