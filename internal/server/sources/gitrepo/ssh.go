package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// sshConnection runs git-upload-pack on a host.
type sshConnection struct {
	client *ssh.Client
	path   string
	// stop detaches the connection from its context.
	stop func() bool

	stdin  io.Writer
	stdout io.Reader
	// stderr gets the start of the program's messages, once it has ended. It is nil until that has started.
	stderr chan string
}

func (r Remote) dialSSH(ctx context.Context, address *url.URL) (connection, error) {
	host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "22"))
	config, err := r.sshConfig(host, cmp.Or(address.User.Username(), r.Username, "git"))
	if err != nil {
		return nil, err
	}
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() }) // That fails whatever waits for it.
	secured, channels, requests, err := ssh.NewClientConn(socket, host, config)
	if err != nil {
		stop()
		if strings.Contains(err.Error(), "unable to authenticate") {
			return nil, fmt.Errorf("the server does not accept the sshKey for the user %s", config.User)
		}
		return nil, err
	}
	path := address.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	return &sshConnection{client: ssh.NewClient(secured, channels, requests), path: path, stop: stop}, nil
}

func (r Remote) sshConfig(host, user string) (*ssh.ClientConfig, error) {
	if strings.TrimSpace(r.KnownHosts) == "" {
		return nil, errors.New("ssh requires knownHosts, which ssh-keyscan prints")
	}
	known, err := readKnownHosts(r.KnownHosts)
	if err != nil {
		return nil, fmt.Errorf("read knownHosts: %w", err)
	}
	algorithms := known.HostKeyAlgorithms(host)
	if len(algorithms) == 0 {
		return nil, fmt.Errorf("knownHosts has no key for %s; ssh-keyscan prints it", knownhosts.Normalize(host))
	}
	signer, err := ssh.ParsePrivateKey([]byte(pasted(r.SSHKey)))
	if err != nil {
		return nil, errors.New("ssh requires an sshKey that is a private key without a passphrase")
	}
	checkHost := func(host string, remote net.Addr, key ssh.PublicKey) error {
		if known.HostKeyCallback()(host, remote, key) != nil {
			return fmt.Errorf("the host's key %s is not the one in knownHosts; find out why before you replace that", ssh.FingerprintSHA256(key))
		}
		return nil
	}
	return &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: checkHost, HostKeyAlgorithms: algorithms}, nil
}

// readKnownHosts goes through a file, since the library reads nothing else.
func readKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "slipway-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }() // It holds only public keys.
	_, err = file.WriteString(pasted(text))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	known, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, errors.New(strings.NewReplacer("knownhosts: ", "", file.Name()+": ", "", file.Name()+":", "line ").Replace(err.Error()))
	}
	return known, nil
}

func (c *sshConnection) advertisement(context.Context) (io.Reader, error) {
	session, err := c.client.NewSession()
	if err != nil {
		return nil, fmt.Errorf("open a session: %w", err)
	}
	// The pipes fail only for a session that has started.
	c.stdin, _ = session.StdinPipe()
	c.stdout, _ = session.StdoutPipe()
	stderr, _ := session.StderrPipe()
	if err := session.Start("git-upload-pack '" + strings.ReplaceAll(c.path, "'", `'\''`) + "'"); err != nil {
		return nil, fmt.Errorf("start git-upload-pack: %w", err)
	}
	c.stderr = make(chan string, 1)
	go func() {
		const maxKept = 1000
		var said bytes.Buffer
		_, _ = io.CopyN(&said, stderr, maxKept) // Whoever reads the answer reports a broken connection.
		_, _ = io.Copy(io.Discard, stderr)
		c.stderr <- said.String()
	}()
	return c.stdout, nil
}

func (c *sshConnection) uploadPack(_ context.Context, request []byte) (io.Reader, error) {
	stdin := c.stdin
	c.stdin = nil
	if _, err := stdin.Write(request); err != nil {
		return nil, fmt.Errorf("send the request: %w", err)
	}
	return c.stdout, nil
}

func (c *sshConnection) close() (said string) {
	c.stop()
	// The program ends by itself once it has answered, or hears that nothing is wanted. Cutting it off would be logged as a failure.
	cutOff := time.AfterFunc(time.Second, func() { _ = c.client.Close() })
	defer cutOff.Stop()
	if c.stderr != nil {
		if c.stdin != nil {
			_, _ = io.WriteString(c.stdin, "0000") // It may have ended already.
		}
		said = <-c.stderr
	}
	_ = c.client.Close() // Nothing more is expected of it.
	return said
}
