package opentofu

import (
	"bufio"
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

// pollInterval is how often tofu's log file is polled.
const pollInterval = 100 * time.Millisecond

var (
	errInUse  = errors.New("a tofu works in the folder")
	errKilled = errors.New("tofu was killed")
)

// folder is the working directory of one run's tofu commands.
//
// They print to a file, because a pipe would kill them as soon as the server dies. So they can shut down cleanly and
// leave their state here. The file is locked for as long as the server or any command has it open, which tells a
// restarted server when they have all ended.
type folder struct {
	dir     string
	log     *os.File
	program string
	env     []string
	// logStart is where the last command's output begins. exitCode is its exit code, or -1 after a signal.
	logStart int64
	exitCode int
}

const logFile = "tofu.log"

// open locks an existing folder. It returns errInUse while a server or a tofu holds the lock.
func (t *Tofu) open(name string) (*folder, error) {
	dir := filepath.Join(t.runs, name)
	log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(errInUse, log.Close())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", log.Name(), err), log.Close())
	}
	return &folder{dir: dir, log: log}, nil
}

// close deletes the folder, which holds secrets, unless it has a state that is stored nowhere else.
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
	path := filepath.Join(f.dir, filepath.FromSlash(name))
	mode := os.FileMode(0o600)
	if strings.HasPrefix(string(content), "#!") { // A template does not store file modes.
		mode = 0o700
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}

// run runs a tofu command, and calls each for every line that it prints. If result is not nil, standard output goes
// there instead.
func (f *folder) run(ctx context.Context, result io.Writer, each func(line string), args ...string) error {
	cmd := exec.Command(f.program, append([]string{args[0], "-no-color"}, args[1:]...)...)
	cmd.Dir = f.dir
	cmd.Env = f.env
	cmd.Stdout = f.log
	cmd.Stderr = f.log
	if result != nil {
		cmd.Stdout = result
	}
	printed, err := f.log.Seek(0, io.SeekEnd)
	f.logStart = printed
	f.exitCode = 0
	if err != nil {
		return fmt.Errorf("find the end of tofu's log: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		err = supervise(ctx, cmd)
		close(ended)
	}()
	errorText := follow(io.NewSectionReader(f.log, printed, math.MaxInt64-printed), ended, each)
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
	case errorText != "":
		return fmt.Errorf("tofu %s: %s", args[0], errorText)
	}
	return fmt.Errorf("tofu %s: %w", args[0], err)
}

// readable returns the message of a line of -json output. Unlike tofu's plain output, that quotes no value of a
// resource or an expression, which a provider may have derived from a secret without marking it.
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
	at := logged.Diagnostic.Range
	if at != nil && at.Filename != rootFile {
		logged.Message += fmt.Sprintf(" (%s:%d)", at.Filename, at.Start.Line)
	}
	return strings.TrimSuffix(logged.Message+": "+logged.Diagnostic.Detail, ": ")
}

// follow reads a growing file until its writer has ended. It returns the text from the first error on, up to a limit.
func follow(file io.Reader, ended <-chan struct{}, each func(line string)) (errorText string) {
	const maxErrorBytes = 4000
	lines := bufio.NewReader(file)
	var line string
	var over bool
	for {
		piece, err := lines.ReadString('\n')
		line += piece
		if err != nil && !over {
			select {
			case <-ended:
				over = true
			case <-time.After(pollInterval):
			}
			continue
		}
		line = strings.TrimRight(readable(line), " \r\n")
		if line != "" {
			each(line)
			if (errorText != "" || strings.HasPrefix(line, "Error: ")) && len(errorText) < maxErrorBytes {
				errorText += "\n" + line
			}
		}
		line = ""
		if err != nil {
			return strings.TrimPrefix(errorText, "\nError: ")
		}
	}
}
