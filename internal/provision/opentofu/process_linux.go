package opentofu

import "syscall"

// ownProcess keeps a terminal's Ctrl-C from tofu, which would take that and the server's own signal as an order to quit at once.
// If the server dies, tofu is told to stop.
func ownProcess() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}
}
