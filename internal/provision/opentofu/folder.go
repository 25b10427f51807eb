package opentofu

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
)

// readEvery is how often what tofu has printed is read.
const readEvery = 100 * time.Millisecond

var (
	errInUse  = errors.New("a tofu works in the folder")
	errKilled = errors.New("tofu was killed")
)

// folder is where one run's commands work.
//
// They print to a file, not to a pipe, which would end them as soon as the server dies. So they can stop in good order, and leave
// their state here. The file is locked, and the lock lasts while the server or any of them has it open: that tells when they have.
type folder struct {
	dir     string
	log     *os.File
	program string
	env     []string
	// logStart is where the last command's output begins, and exitCode how it has ended: -1 if by a signal.
	logStart int64
	exitCode int
}

const logFile = "tofu.log"

func (t *Tofu) open(name string) (*folder, error) {
	dir := filepath.Join(t.runs, name)
	log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(errInUse, log.Close())
	} else if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return &folder{dir: dir, log: log}, nil
}

// close deletes the folder, which holds secrets; unless it has a state that is stored nowhere else.
func (f *folder) close() {
	if !f.has(rescuedFile) {
		_ = os.RemoveAll(f.dir) // The next start tries again.
	}
	_ = f.log.Close() // It has been read.
}

func (f *folder) name() string                     { return filepath.Base(f.dir) }
func (f *folder) read(name string) ([]byte, error) { return os.ReadFile(filepath.Join(f.dir, name)) }
func (f *folder) remove(name string) error         { return os.Remove(filepath.Join(f.dir, name)) }

func (f *folder) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, name))
	return err == nil
}

func (f *folder) write(name string, content []byte) error {
	path, mode := filepath.Join(f.dir, filepath.FromSlash(name)), os.FileMode(0o600)
	if strings.HasPrefix(string(content), "#!") { // A template keeps no modes.
		mode = 0o700
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, mode))
}

// run runs a command of tofu's, and hands each line that it prints to a function; but for its result, if there is a writer for that.
func (f *folder) run(ctx context.Context, result io.Writer, each func(line string), args ...string) error {
	cmd := exec.Command(f.program, append([]string{args[0], "-no-color"}, args[1:]...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = f.dir, f.env, f.log, f.log
	if result != nil {
		cmd.Stdout = result
	}
	printed, err := f.log.Seek(0, io.SeekEnd)
	f.logStart, f.exitCode = printed, 0
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		err = supervise(ctx, cmd)
		close(ended)
	}()
	complaints := follow(io.NewSectionReader(f.log, printed, math.MaxInt64-printed), ended, each)
	if cmd.ProcessState != nil {
		f.exitCode = cmd.ProcessState.ExitCode()
	}
	switch {
	case err == nil:
		return nil
	case cmd.ProcessState != nil && !cmd.ProcessState.Exited():
		return errors.Join(ctx.Err(), fmt.Errorf("%w: %w", errKilled, err))
	case ctx.Err() != nil:
		return ctx.Err()
	case complaints != "":
		return fmt.Errorf("tofu %s: %s", args[0], complaints)
	}
	return fmt.Errorf("tofu %s: %w", args[0], err)
}

// readable turns a line of -json into its message. Unlike what tofu prints for people, that quotes
// no value of a resource or an expression, which a provider may have made from a secret without saying so.
func readable(line string) string {
	var logged struct {
		Message    string `json:"@message"`
		Diagnostic *tfjson.Diagnostic
	}
	if json.Unmarshal([]byte(line), &logged) != nil {
		return line
	}
	if logged.Diagnostic == nil {
		return logged.Message
	}
	if at := logged.Diagnostic.Range; at != nil && at.Filename != rootFile {
		logged.Message += fmt.Sprintf(" (%s:%d)", at.Filename, at.Start.Line)
	}
	return strings.TrimSuffix(logged.Message+": "+logged.Diagnostic.Detail, ": ")
}

// follow reads a growing file until its writer has ended. It returns the start of the errors in it.
func follow(file io.Reader, ended <-chan struct{}, each func(line string)) (complaints string) {
	const mostComplaints = 4000
	lines, line := bufio.NewReader(file), ""
	for over := false; ; {
		piece, err := lines.ReadString('\n')
		if line += piece; err != nil && !over {
			select {
			case <-ended:
				over = true
			case <-time.After(readEvery):
			}
			continue
		}
		if line = strings.TrimRight(readable(line), " \r\n"); line != "" {
			each(line)
			if (complaints != "" || strings.HasPrefix(line, "Error: ")) && len(complaints) < mostComplaints {
				complaints += "\n" + line
			}
		}
		if line = ""; err != nil {
			return strings.TrimPrefix(complaints, "\nError: ")
		}
	}
}
