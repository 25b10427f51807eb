package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// runner is the one command that runs scripts. No value is ever part of a command: each arrives on
// standard input as a name and base64, and becomes a file in the script's folder. A dot ends them,
// so that nothing runs on half of its values. Scripts run one at a time under a lock, unless they have a value named
// shared.
// Each runs to its end even if the connection is lost, since the second cat goes on reading what the first can no
// longer pass on.
const runner = `sh -c 'set -eu; umask 077; dir=$(mktemp -d "${TMPDIR:-/run}/slipway.XXXXXX"); trap "rm -rf \"$dir\"" EXIT; cd "$dir"; ` +
	`while read -r name data && [ "$name" != . ]; do printf %s "$data" | base64 -d > "$name"; done; [ "$name" = . ]; ` +
	`{ set +e; flock -o $([ ! -e shared ] || echo -s) ../slipway.lock sh -eu script 2>&1 3> .answers; echo $? > .status; } | { cat >&2 || cat > /dev/null; }; ` +
	`cat .answers; exit "$(cat .status)"'`

// scriptTimeout bounds one script, including its wait for the lock.
const scriptTimeout = 30 * time.Minute

// Host is a connection to one host.
type Host struct {
	client *ssh.Client
	log    func(line string)
	// sudo is the prefix of each command, and password the prefix of its input.
	sudo, password string
}

// Values are a script's inputs or outputs, by name.
type Values map[string]string

// becomeRoot finds the first method that gives root: the user itself, sudo, or sudo with the password.
func (h *Host) becomeRoot(ctx context.Context, settings blueprint.SSH) error {
	ways := []Host{{}, {sudo: "sudo -n -k "}}
	if settings.Password != "" {
		ways = append(ways, Host{sudo: "sudo -k -S -p '' ", password: settings.Password + "\n"})
	}
	var lastError string
	for _, way := range ways {
		out, err := h.exec(ctx, way.sudo+"id -u", strings.NewReader(way.password),
			func(line string) { lastError = line })
		_, exited := errors.AsType[*ssh.ExitError](err)
		if err != nil && !exited {
			return err
		}
		lines := strings.Fields(out)
		if len(lines) > 0 && lines[len(lines)-1] == "0" {
			h.sudo = way.sudo
			h.password = way.password
			return nil
		}
	}
	return fmt.Errorf("%s is not root, and cannot become root with sudo (%s); check sudoPassword",
		settings.User, lastError)
}

// Run runs a sh script as root. The script finds its values as files in its working directory, and the payload, which
// may be nil, on standard input. It writes its outputs to descriptor 3, as lines of a name and base64.
func (h *Host) Run(ctx context.Context, script string, values Values, payload io.Reader) (Values, error) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	input := bytes.NewBufferString(h.password)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintln(input, name, base64.StdEncoding.EncodeToString([]byte(values[name])))
	}
	fmt.Fprintf(input, "script %s\n.\n", base64.StdEncoding.EncodeToString([]byte(script)))
	stdin := io.Reader(input)
	if payload != nil {
		stdin = io.MultiReader(input, payload)
	}
	var last []string
	out, err := h.exec(ctx, h.sudo+runner, stdin, func(line string) {
		const quoted = 4
		h.log(line)
		if !strings.HasPrefix(line, "To see the stack trace") {
			last = append(last[max(0, len(last)-quoted+1):], line)
		}
	})
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return nil, fmt.Errorf("exit status %d: %s", exit.ExitStatus(), strings.Join(last, "; "))
	}
	answers := Values{}
	for line := range strings.Lines(out) {
		name, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		if text, err := base64.StdEncoding.DecodeString(encoded); err == nil { // A login script may print other things.
			answers[name] = strings.TrimSpace(string(text))
		}
	}
	return answers, err
}

// exec runs a command, and returns what it prints on standard output.
func (h *Host) exec(ctx context.Context, command string, stdin io.Reader, stderr func(line string)) (string, error) {
	const maxOutput = 64 << 20
	session, err := h.client.NewSession()
	if err != nil {
		return "", connectionError(ctx, err)
	}
	defer func() { _ = session.Close() }() // It has ended by then.
	defer context.AfterFunc(ctx, func() { _ = h.client.Close() })()
	out, _ := session.StdoutPipe() // These fail only once the command has started.
	errOut, _ := session.StderrPipe()
	session.Stdin = stdin
	if err := session.Start(command); err != nil {
		return "", connectionError(ctx, err)
	}
	answers := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(out, maxOutput)) // Wait reports a lost connection.
		_, _ = io.Copy(io.Discard, out)
		answers <- text
	}()
	lines := bufio.NewScanner(errOut)
	for lines.Scan() {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			stderr(line)
		}
	}
	_, _ = io.Copy(io.Discard, errOut) // After a line that is too long.
	text := <-answers
	err = session.Wait()
	_, exited := errors.AsType[*ssh.ExitError](err)
	if err != nil && !exited {
		err = connectionError(ctx, err)
	}
	return string(text), err
}

// connectionError describes a failed connection, unless the end of ctx has closed it.
func connectionError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("the SSH connection is lost: %w", err)
}
