package opentofu

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// grace is how long a tofu that is told to stop has to store its state.
const grace = 5 * time.Minute

// supervise runs tofu, and interrupts it when the context ends or the server dies.
//
// One interrupt has tofu store its state, and a second has it quit without. So it is kept from the terminal's signals, and its one
// interrupt comes from a shell that waits for the end of a pipe. Linux's signal on a parent's death would come once for each thread.
func supervise(ctx context.Context, tofu *exec.Cmd) error {
	tofu.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := tofu.Start(); err != nil {
		return err
	}
	guard := exec.Command("/bin/sh", "-c", `read never; kill -INT "$0" || kill -s KILL -- "-$0"`, strconv.Itoa(tofu.Process.Pid))
	guard.SysProcAttr, guard.Env = tofu.SysProcAttr, []string{}
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return errors.Join(err, tofu.Process.Kill(), tofu.Wait())
	}
	defer func() { _, _ = guard.Process.Kill(), guard.Wait() }() // It may have ended, which closes the pipe too.
	defer context.AfterFunc(ctx, func() {
		_ = pipe.Close()                                          // Nothing was written.
		time.AfterFunc(grace, func() { _ = tofu.Process.Kill() }) // That does nothing to one that has ended.
	})()
	err = tofu.Wait()
	if code := tofu.ProcessState.ExitCode(); code < 0 || code > 1 { // Its providers would go on making things that no state records.
		_ = syscall.Kill(-tofu.Process.Pid, syscall.SIGKILL) // None may be left.
	}
	return err
}
