package sandbox

import (
	"errors"
	"io"
	"os/exec"
	"syscall"
)

// janitorScript waits for its input to close, ends the rest of its process
// group, removes the directory $1, and then kills whatever is left, itself
// included. A dying etcd can add a file while the first rm runs.
const janitorScript = `read -r line
trap '' TERM
kill -s TERM 0
rm -rf -- "$1" || rm -rf -- "$1"
kill -s KILL 0`

// janitor cleans up after a cluster even if this process is killed, when no
// deferred call runs but the kernel still closes the janitor's input. It leads
// a new process group that holds the cluster's processes and nothing else.
// Pdeathsig would not do: only Linux has it, and it removes no files.
type janitor struct {
	cmd      *exec.Cmd
	lifeline io.Closer
}

func startJanitor(dir string) (*janitor, error) {
	cmd := exec.Command("/bin/sh", "-c", janitorScript, "gpulane-sandbox-janitor", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &janitor{cmd: cmd, lifeline: lifeline}, nil
}

// group is the process group that the janitor will end.
func (j *janitor) group() int {
	return j.cmd.Process.Pid
}

// sweep has the janitor clean up now, and waits for it.
func (j *janitor) sweep() error {
	if err := j.lifeline.Close(); err != nil {
		return err
	}
	err := j.cmd.Wait()
	if _, killedItself := errors.AsType[*exec.ExitError](err); killedItself {
		return nil
	}
	return err
}
