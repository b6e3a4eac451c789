//go:build dist

package dist

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpulane/gpulane/test/internal/sandbox"
)

// shell runs commands in a directory, with more in their environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) command(name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(s.t.Context(), name, args...)
	command.Dir = s.dir
	command.Env = append(command.Environ(), s.env...)
	return command
}

// try returns all that a command prints, and its exit status.
func (s shell) try(name string, args ...string) (output string, status int) {
	s.t.Helper()
	command := s.command(name, args...)
	printed, err := command.CombinedOutput()
	if command.ProcessState == nil {
		s.t.Fatal(err)
	}
	return string(printed), command.ProcessState.ExitCode()
}

// run is try for a command that must succeed.
func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	output, status := s.try(name, args...)
	if status != 0 {
		s.t.Fatalf("%s %s: exit status %d:\n%s", name, strings.Join(args, " "), status, output)
	}
	return output
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkout(t *testing.T) string {
	t.Helper()
	root, err := sandbox.Root()
	must(t, err)
	return root
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return data
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}
