package opentofu

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// grace is how long an interrupted tofu has to store its state before it is killed.
const grace = 5 * time.Minute

// supervise runs tofu, and interrupts it when the context ends or the server dies.
//
// The first interrupt makes tofu store its state, and a second makes it quit without that. So it runs in its own
// process group, away from the terminal's signals, and its one interrupt comes from a shell that waits for a pipe to
// close.
// Linux's parent-death signal would not do: it is sent once for each thread.
func supervise(ctx context.Context, tofu *exec.Cmd) error {
	tofu.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := tofu.Start(); err != nil {
		return err
	}
	const script = `read never; kill -INT "$0" || kill -s KILL -- "-$0"`
	guard := exec.Command("/bin/sh", "-c", script, strconv.Itoa(tofu.Process.Pid))
	guard.SysProcAttr = tofu.SysProcAttr
	guard.Env = []string{}
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		kill(tofu)
		return fmt.Errorf("start the shell that guards it: %w", err)
	}
	defer kill(guard) // That closes the pipe too.
	defer context.AfterFunc(ctx, func() {
		_ = pipe.Close()                                          // Nothing was written.
		time.AfterFunc(grace, func() { _ = tofu.Process.Kill() }) // That does nothing to one that has ended.
	})()
	err = tofu.Wait()
	code := tofu.ProcessState.ExitCode()
	if code < 0 || code > 1 { // It has crashed. Its providers would go on creating resources that no state records.
		_ = syscall.Kill(-tofu.Process.Pid, syscall.SIGKILL) // None may be left.
	}
	return err
}

// kill ends a process that may have ended already, and releases it.
func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}
