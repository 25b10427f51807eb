package gitrepo_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

// serveSSH gives each command to a shell, as sshd does. Only the test's key gets in.
func (o *origin) serveSSH(path string) gitrepo.Remote {
	_, private, public := o.sshKey("ed25519")
	key, err := ssh.ParsePrivateKey([]byte(private))
	o.must(err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if ssh.FingerprintSHA256(offered) != ssh.FingerprintSHA256(key.PublicKey()) {
			return nil, os.ErrPermission
		}
		return &ssh.Permissions{}, nil
	}}
	_, otherType, _ := o.sshKey("ecdsa") // The client must ask for the type that it knows.
	other, err := ssh.ParsePrivateKey([]byte(otherType))
	o.must(err)
	config.AddHostKey(other)
	config.AddHostKey(key)
	listener, port := o.listen()
	o.Cleanup(func() { o.must(listener.Close()) })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go o.runCommand(socket, config)
		}
	}()
	return gitrepo.Remote{URL: fmt.Sprintf("ssh://127.0.0.1:%d%s", port, path), SSHKey: private, KnownHosts: fmt.Sprintf("[127.0.0.1]:%d %s", port, public)}
}

// runCommand leaves it to the client to report a failure.
func (o *origin) runCommand(socket net.Conn, config *ssh.ServerConfig) {
	_, channels, global, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	session, requests, err := (<-channels).Accept()
	if err != nil {
		return
	}
	request := <-requests
	_ = request.Reply(true, nil)
	cmd := o.command("", "sh", "-c", string(request.Payload[4:]))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = nil, session, session.Stderr()
	stdin, _ := cmd.StdinPipe()
	go func() { _, _ = io.Copy(stdin, session) }()
	_ = cmd.Run()
	_ = session.Close()
}

func TestAServerThatSendsOnlyItsRefsIsEnough(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	path := filepath.Join(t.TempDir(), "the team's $fleet")
	o.must(os.Symlink(o.dir, path))
	o.remote = o.serveSSH(path)
	refs, err := o.remote.List(t.Context())
	if err != nil || len(refs) > 0 {
		t.Errorf("an empty repository: %v, %v", refs, err)
	}
	tagged := o.commit(files{"a": "1"})
	o.git("tag", "--annotate", "--message=Release", "v1")
	start := o.commit(files{"a": "2"})
	o.git("switch", "--create", "head")
	head := o.commit(files{"b": "1"})
	o.git("switch", "main")
	o.commit(files{"a": "3"})
	base := o.extend(20)

	o.must(o.open().Checkout(t.Context(), tagged, t.TempDir()))
	dir := t.TempDir()
	o.must(o.open().CheckoutMerge(t.Context(), base, head, dir))
	if diff := cmp.Diff(files{"a": "3", "b": "1"}, o.read(dir)); diff != "" {
		t.Error(diff)
	}
	if added, _, err := o.open().Since(t.Context(), start, base); len(added) != 21 {
		t.Error(added, err)
	}
	o.refuses(o.open().Checkout(t.Context(), start, t.TempDir()), "not our ref")
}
