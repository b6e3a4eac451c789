package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

var errInterrupted = errors.New("interrupted; no file was written")

// progress keeps one line of a terminal up to date with the replays under way.
type progress struct {
	mu    sync.Mutex
	tasks []*task
}

type task struct {
	name string
	// done holds the bits of a share from 0 to 1.
	done atomic.Uint64
}

// add returns the function by which a replay reports.
func (p *progress) add(name string) func(done float64) {
	t := &task{name: name}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks = append(p.tasks, t)
	return func(done float64) { t.done.Store(math.Float64bits(done)) }
}

func (p *progress) line() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var finished int
	var running []string
	for _, t := range p.tasks {
		if done := math.Float64frombits(t.done.Load()); done >= 1 {
			finished++
		} else if done > 0 {
			running = append(running, fmt.Sprintf("%s %.0f%%", printable(t.name), math.Floor(100*done)))
		}
	}
	return strings.Join(append([]string{fmt.Sprintf("Replaying: %d of %d done", finished, len(p.tasks))}, running...), "; ")
}

// draw shows the line until the context ends, and then wipes it.
func (p *progress) draw(ctx context.Context, out io.Writer, width int) {
	const wipe = "\r\x1b[K"
	ticker := time.NewTicker(time.Second / 2)
	defer ticker.Stop()
	// A failure to draw is no reason to stop the work.
	for {
		select {
		case <-ticker.C:
			line := []rune(p.line())
			_, _ = io.WriteString(out, wipe+string(line[:min(len(line), width-1)]))
		case <-ctx.Done():
			_, _ = io.WriteString(out, wipe)
			return
		}
	}
}

// watch does long work, which Ctrl-C ends in good order, and shows its progress on a terminal.
func (p *progress) watch(cmd *cobra.Command, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	var drawing sync.WaitGroup
	defer drawing.Wait()
	defer stop()
	if file, ok := cmd.ErrOrStderr().(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			drawing.Go(func() { p.draw(ctx, file, width) })
		}
	}
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}
