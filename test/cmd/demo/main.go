// Command demo plays an incident on a throw-away cluster with the real scheduler.
// It prints what it reads back from the API server, and fails if that is not
// what an act claims. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/gpulane/gpulane/test/internal/stage"
)

// act is one step of the story. It finds the cluster as the act before left it.
type act struct {
	title string
	play  func(context.Context, *stage.Stage, *page) error
}

func acts() []act {
	var c contest
	return []act{
		{"Each pod finds the right GPU", playVendors},
		{"GPUs are idle, yet inference waits", playIncident},
		{"A flood of batch work stops at the warm buffer", playFlood},
		{"Inference starts at once", playInference},
		{"Batch borrows what inference doesn't use", c.playLending},
		{"A burst within the buffer", c.playSmallBurst},
		{"The buffer refills itself", c.playRefill},
		{"A burst beyond the buffer", c.playLargeBurst},
		{"Batch gets the GPUs back", c.playReturn},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, &page{out: os.Stdout})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, p *page) error {
	p.say("Starting a throw-away cluster: a real API server, the real gpulane-scheduler, and simulated GPU nodes. " +
		"Every table and message below is read back from that API server.")
	s, err := stage.Start(ctx)
	if err != nil {
		return err
	}
	defer s.Stop()
	// Watches end before the cluster does, or they would complain.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scheduler, err := s.StartScheduler(ctx, "")
	if err != nil {
		return err
	}

	for i, act := range acts() {
		p.heading(fmt.Sprintf("Act %d. %s", i+1, act.title))
		if err := errors.Join(act.play(ctx, s, p), stage.CheckLog(scheduler.Log()), p.err); err != nil {
			return fmt.Errorf("act %d: %w", i+1, err)
		}
	}
	p.heading("Your turn")
	p.say("`make sandbox` keeps a cluster like this one up for kubectl, and manifests/examples has things to try on it. " +
		"docs/install.md is for a real cluster.")
	return p.err
}
