//go:build unix

package cli

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestInterruptLeavesFilesAsTheyWere(t *testing.T) {
	for _, args := range [][]string{
		{"simulate", "--until", "87600h", "--placements", "new.csv", "--report", "old.html"},
		{"plan", "--until", "87600h", "--save", "new.yaml", "--report", "old.html"},
	} {
		t.Run(args[0], func(t *testing.T) {
			dir := t.TempDir()
			old := filepath.Join(dir, "old.html")
			if err := os.WriteFile(old, []byte("old"), 0o600); err != nil {
				t.Fatal(err)
			}
			var stderr bytes.Buffer
			// TestMain has put the command on the PATH.
			command := exec.CommandContext(t.Context(), "gpulane", args...)
			command.Dir, command.Stderr = dir, &stderr
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			// A draft shows that the replay has begun.
			for deadline := time.Now().Add(time.Minute); len(filesIn(t, dir)) == 1 && time.Now().Before(deadline); {
				time.Sleep(5 * time.Millisecond)
			}
			if err := command.Process.Signal(os.Interrupt); err != nil {
				t.Fatal(err)
			}
			if err := command.Wait(); command.ProcessState.ExitCode() != exitError || !bytes.Contains(stderr.Bytes(), []byte(errInterrupted.Error())) {
				t.Errorf("got %v and %q, want to be told of the interruption", err, &stderr)
			}
			if text, err := os.ReadFile(old); err != nil || string(text) != "old" || len(filesIn(t, dir)) != 1 {
				t.Errorf("left %v, and %q (%v) in the old report", filesIn(t, dir), text, err)
			}
		})
	}
}

func filesIn(t *testing.T, dir string) []os.DirEntry {
	t.Helper()
	files, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestProgressTellsOfRunningReplays(t *testing.T) {
	var p progress
	p.add("done")(1)
	p.add("half\x1b[2J")(0.509)
	p.add("queued")

	ctx, cancel := context.WithCancel(t.Context())
	var out bytes.Buffer
	p.show(ctx, &out, time.Millisecond, func(line string) string {
		cancel()
		return line + "\n"
	})
	if want := `Replaying: 1 of 3 done; half\x1b[2J 50%` + "\n"; !bytes.HasPrefix(out.Bytes(), []byte(want)) {
		t.Errorf("got %q, want %q", &out, want)
	}
}
