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

// connectTimeout bounds the dial and the handshake. The keepalive's interval and timeout derive from it.
const connectTimeout = 20 * time.Second

// KeyChanged is the error for a host whose key differs from the pinned one. Was and Is are fingerprints.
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

// NewDialer returns a dialer that trusts the host keys in pins, an earlier result of Pins. Its connections close when
// ctx ends.
func NewDialer(ctx context.Context, settings blueprint.SSH, pins map[string]string) (*Dialer, error) {
	d := &Dialer{settings: settings, pins: map[string]string{}}
	maps.Copy(d.pins, pins)
	for i, key := range settings.Keys {
		signer, err := ssh.ParsePrivateKey([]byte(key.Key))
		_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
		if locked && key.Passphrase != "" {
			signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(key.Key), []byte(key.Passphrase))
		}
		if err != nil {
			return nil, fmt.Errorf("read sshAgentPrivateKeys[%d]: %w", i, err)
		}
		d.signers = append(d.signers, signer)
	}
	d.bastion = sync.OnceValues(func() (*ssh.Client, error) {
		return d.connect(ctx, new(net.Dialer).DialContext,
			settings.BastionHost, settings.BastionPort, settings.BastionUser, settings.BastionPassword)
	})
	return d, nil
}

// Pins returns each host's key, including the keys that this dialer has pinned on first use.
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
	if err := h.becomeRoot(ctx, d.settings); err != nil {
		return nil, err
	}
	return h, nil
}

// clientConfig returns the authentication methods and the host key check for one host.
func (d *Dialer) clientConfig(host, user, password string) *ssh.ClientConfig {
	config := &ssh.ClientConfig{
		User:            user,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error { return d.verify(host, key) },
	}
	if pinned := d.pinned(host); pinned != nil {
		config.HostKeyAlgorithms = hostKeyAlgorithms(pinned)
	}
	if len(d.signers) > 0 {
		config.Auth = append(config.Auth, ssh.PublicKeys(d.signers...))
	}
	if password != "" {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}
		config.Auth = append(config.Auth, ssh.Password(password), ssh.KeyboardInteractive(answer))
	}
	return config
}

// hostKeyAlgorithms prefers the algorithms of the pinned key, so that a host which has gained a key of another type
// still presents the pinned one.
func hostKeyAlgorithms(pinned ssh.PublicKey) []string {
	supported := ssh.SupportedAlgorithms().HostKeys
	var preferred []string
	for _, algorithm := range supported {
		plainRSA := strings.HasPrefix(algorithm, "rsa-sha2-") && !strings.Contains(algorithm, "cert")
		if algorithm == pinned.Type() || pinned.Type() == ssh.KeyAlgoRSA && plainRSA {
			preferred = append(preferred, algorithm)
		}
	}
	return slices.Concat(preferred, supported)
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// connect opens an SSH connection that closes when ctx ends, or when the host stops answering.
func (d *Dialer) connect(
	ctx context.Context, dial dialFunc, host string, port int, user, password string,
) (*ssh.Client, error) {
	config := d.clientConfig(host, user, password)
	handshake, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	address := net.JoinHostPort(host, strconv.Itoa(port))
	conn, err := dial(handshake, "tcp", address)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() } // Whoever is using it gets the error.
	answered := context.AfterFunc(handshake, hangUp)
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if !answered() {
		return nil, fmt.Errorf("no SSH server at %s has answered: %w", address, handshake.Err())
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, hangUp)
	client := ssh.NewClient(secured, channels, requests)
	go keepAlive(client, hangUp)
	return client, nil
}

// keepAlive sends keepalives and closes the connection if the host has died, which TCP would not notice behind a
// bastion.
func keepAlive(client *ssh.Client, hangUp func()) {
	for {
		silence := time.AfterFunc(3*connectTimeout, hangUp)
		_, _, err := client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
		if err != nil {
			return
		}
		time.Sleep(connectTimeout / 2)
	}
}

func (d *Dialer) pinned(host string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(d.Pins()[host])) // It is nil for a host that has none.
	return key
}

// verify checks a host's key against its pin, and pins the key of a new host.
func (d *Dialer) verify(host string, key ssh.PublicKey) error {
	pinned := d.pinned(host)
	if pinned != nil && !bytes.Equal(pinned.Marshal(), key.Marshal()) {
		return KeyChanged{Host: host, Was: ssh.FingerprintSHA256(pinned), Is: ssh.FingerprintSHA256(key)}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.pins[host] = string(ssh.MarshalAuthorizedKey(key))
	return nil
}
