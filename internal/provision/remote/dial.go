// Package remote runs scripts as root on hosts, over SSH.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// patience is how long a host has to answer, when it is dialled and whenever it is asked for a sign of life.
const patience = 20 * time.Second

// KeyChanged tells that a host is not the one that was pinned.
type KeyChanged struct{ Host, Was, Is string }

func (e KeyChanged) Error() string {
	return fmt.Sprintf("the SSH host key of %s has changed from %s to %s", e.Host, e.Was, e.Is)
}

// Dialer connects to the hosts of one cluster. It is safe for concurrent use.
type Dialer struct {
	settings blueprint.SSH
	signers  []ssh.Signer
	bastion  func() (*ssh.Client, error)

	mutex sync.Mutex
	pins  map[string]string
}

// NewDialer takes the host keys that are pinned, as Pins has returned them. Its connections end with the context.
func NewDialer(ctx context.Context, settings blueprint.SSH, pins map[string]string) (*Dialer, error) {
	d := &Dialer{settings: settings, pins: map[string]string{}}
	maps.Copy(d.pins, pins)
	for i, key := range settings.Keys {
		signer, err := ssh.ParsePrivateKey([]byte(key.Key))
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && key.Passphrase != "" {
			signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(key.Key), []byte(key.Passphrase))
		}
		if err != nil {
			return nil, fmt.Errorf("read sshAgentPrivateKeys[%d]: %w", i, err)
		}
		d.signers = append(d.signers, signer)
	}
	d.bastion = sync.OnceValues(func() (*ssh.Client, error) {
		return d.connect(ctx, new(net.Dialer).DialContext, settings.BastionHost, settings.BastionPort, settings.BastionUser, settings.BastionPassword)
	})
	return d, nil
}

// Pins returns each host's key, with those of the hosts that have been met for the first time.
func (d *Dialer) Pins() map[string]string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return maps.Clone(d.pins)
}

// Dial connects to a host, and finds out how to become root there. Each line that its scripts print goes to log.
func (d *Dialer) Dial(ctx context.Context, address string, log func(line string)) (*Host, error) {
	dial := new(net.Dialer).DialContext
	if d.settings.BastionHost != "" {
		bastion, err := d.bastion()
		if err != nil {
			return nil, fmt.Errorf("bastion %s: %w", d.settings.BastionHost, err)
		}
		dial = bastion.DialContext
	}
	client, err := d.connect(ctx, dial, address, d.settings.Port, d.settings.User, d.settings.Password)
	if err != nil {
		return nil, err
	}
	h := &Host{client: client, log: log}
	return h, h.becomeRoot(ctx, d.settings)
}

func (d *Dialer) connect(ctx context.Context, dial func(context.Context, string, string) (net.Conn, error), host string, port int, user, password string) (*ssh.Client, error) {
	config := &ssh.ClientConfig{User: user, HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error { return d.verify(host, key) }}
	if pinned := d.pinned(host); pinned != nil { // A host that has gained a kind of key has not changed.
		config.HostKeyAlgorithms = ssh.SupportedAlgorithms().HostKeys
		fits := func(algorithm string) bool {
			return algorithm == pinned.Type() || pinned.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-sha2-") && !strings.Contains(algorithm, "cert")
		}
		config.HostKeyAlgorithms = slices.Concat(slices.DeleteFunc(slices.Clone(config.HostKeyAlgorithms), func(a string) bool { return !fits(a) }), config.HostKeyAlgorithms)
	}
	if len(d.signers) > 0 {
		config.Auth = append(config.Auth, ssh.PublicKeys(d.signers...))
	}
	if password != "" {
		config.Auth = append(config.Auth, ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	}
	greeting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	address := net.JoinHostPort(host, strconv.Itoa(port))
	conn, err := dial(greeting, "tcp", address)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() } // Whoever is using it gets the error.
	answered := context.AfterFunc(greeting, hangUp)
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if !answered() {
		return nil, fmt.Errorf("no SSH server at %s has answered: %w", address, greeting.Err())
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, hangUp)
	client := ssh.NewClient(secured, channels, requests)
	go watch(client, hangUp)
	return client, nil
}

// watch ends a connection whose other end has died, which TCP would not notice behind a bastion.
func watch(client *ssh.Client, hangUp func()) {
	for err := error(nil); err == nil; time.Sleep(patience / 2) {
		silence := time.AfterFunc(3*patience, hangUp)
		_, _, err = client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
	}
}

func (d *Dialer) pinned(host string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(d.Pins()[host])) // It is nil for a host that has none.
	return key
}

func (d *Dialer) verify(host string, key ssh.PublicKey) error {
	if pinned := d.pinned(host); pinned != nil && !bytes.Equal(pinned.Marshal(), key.Marshal()) {
		return KeyChanged{host, ssh.FingerprintSHA256(pinned), ssh.FingerprintSHA256(key)}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.pins[host] = string(ssh.MarshalAuthorizedKey(key))
	return nil
}
