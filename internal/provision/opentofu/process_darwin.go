package opentofu

import "syscall"

// ownProcess is as on Linux, but if the server dies, tofu goes on until it finds that it cannot store its state.
func ownProcess() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
