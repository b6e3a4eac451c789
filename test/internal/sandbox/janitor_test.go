package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// doomedParentEnv turns the test binary into the owner of a cluster, for a test to end.
const doomedParentEnv = "GPULANE_SANDBOX_DOOMED_PARENT"

// footprint is all that a cluster could leave behind.
type footprint struct {
	Dir  string
	PIDs []int
}

// runDoomedParent starts a cluster and a scheduler, prints their footprint, and calls Stop when its input closes.
func runDoomedParent(*testing.M) error {
	ctx := context.Background()
	cluster, err := Start(ctx)
	if err != nil {
		return err
	}
	if _, err := cluster.StartScheduler(ctx, SchedulerOptions{}); err != nil {
		return err
	}
	f := footprint{Dir: cluster.Dir, PIDs: []int{cluster.janitor.cmd.Process.Pid}}
	for _, p := range cluster.processes {
		f.PIDs = append(f.PIDs, p.cmd.Process.Pid)
	}
	if err := json.NewEncoder(os.Stdout).Encode(f); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	cluster.Stop()
	// Checked here, because after this process exits the janitor would hide a Stop that did nothing.
	return f.checkGone(ctx)
}

func (f footprint) checkGone(ctx context.Context) error {
	if _, err := os.Stat(f.Dir); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(fmt.Errorf("%s is left", f.Dir), err)
	}
	for _, pid := range f.PIDs {
		state, err := exec.CommandContext(ctx, "ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
		if _, noSuchProcess := errors.AsType[*exec.ExitError](err); noSuchProcess && ctx.Err() == nil {
			continue
		}
		// A container's init may never collect an orphan, which then stays a zombie.
		if !strings.HasPrefix(strings.TrimSpace(string(state)), "Z") {
			return errors.Join(fmt.Errorf("process %d is left", pid), err)
		}
	}
	return nil
}

func startDoomedParent(t *testing.T) (parent *exec.Cmd, input io.Closer, f footprint) {
	t.Helper()
	parent = exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), doomedParentEnv+"=1")
	parent.Stderr = os.Stderr
	input, inputErr := parent.StdinPipe()
	output, outputErr := parent.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, parent.Start()); err != nil {
		t.Fatal(err)
	}
	if err := json.NewDecoder(output).Decode(&f); err != nil {
		t.Fatalf("the parent did not start a cluster: %v", err)
	}
	return parent, input, f
}

func TestNothingIsLeftAfterStop(t *testing.T) {
	t.Parallel()
	parent, input, _ := startDoomedParent(t)
	if err := errors.Join(input.Close(), parent.Wait()); err != nil {
		t.Errorf("the parent found leftovers: %v", err)
	}
}

func TestNothingIsLeftAfterTheParentIsKilled(t *testing.T) {
	t.Parallel()
	parent, _, f := startDoomedParent(t)
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := parent.Wait(); err == nil {
		t.Fatal("the parent exited by itself")
	}
	eventually(t, f.checkGone)
}
