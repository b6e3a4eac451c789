package sandbox

import (
	"context"
	"time"
)

// probeTimeout is a kubelet's default.
const probeTimeout = time.Second

// LaunchScheduler is StartScheduler without the wait for readiness.
func (c *Cluster) LaunchScheduler(opts SchedulerOptions) (*Scheduler, error) {
	return c.launchScheduler(opts)
}

// Probe fails where a kubelet's probe of that path would.
func (s *Scheduler) Probe(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := s.get(ctx, path)
	return err
}
