// Package stage is a sandbox with gpulane installed from the manifests that its chart
// renders, and the means to set a scene on it and wait for the outcome. The
// integration tests and the demo share it.
package stage

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/test/internal/sandbox"
)

const (
	// Namespace is where the manifests install the scheduler.
	Namespace = "gpulane-system"
	// Name is that of its Deployment, ConfigMap, service account and lease.
	Name = "gpulane-scheduler"

	// DefaultPatience allows for a loaded machine, yet ends well before the
	// scheduler's five-minute retry could hide a missed wake-up.
	DefaultPatience = 90 * time.Second
)

// Stage is a running sandbox.
type Stage struct {
	*sandbox.Cluster
	// Patience bounds each wait.
	Patience time.Duration
}

// Start runs a sandbox and applies the manifests. No scheduler runs yet: the
// Deployment's pods stay Pending, and StartScheduler stands in for them.
func Start(ctx context.Context, flags ...sandbox.Flag) (*Stage, error) {
	cluster, err := sandbox.Start(ctx, flags...)
	if err != nil {
		return nil, err
	}
	s := &Stage{Cluster: cluster, Patience: DefaultPatience}
	if err := s.install(ctx); err != nil {
		cluster.Stop()
		return nil, fmt.Errorf("installing gpulane: %w", err)
	}
	return s, nil
}

func (s *Stage) install(ctx context.Context) error {
	for _, path := range []string{"manifests/crds", "manifests/deploy"} {
		if err := s.ApplyPath(ctx, path); err != nil {
			return err
		}
	}
	// The authorizer learns of roles through caches. These two come from the last of each kind.
	return s.Eventually(ctx, func(ctx context.Context) error {
		return errors.Join(
			s.CheckAllowed(ctx, authorizationv1.ResourceAttributes{Verb: "list", Group: "gpulane.dev", Resource: "lanes"}),
			s.CheckAllowed(ctx, authorizationv1.ResourceAttributes{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: Namespace, Name: Name}))
	})
}

// ErrDenied is CheckAllowed's refusal.
var ErrDenied = errors.New("denied to the scheduler")

// CheckAllowed asks whether the scheduler's service account may make a request.
func (s *Stage) CheckAllowed(ctx context.Context, request authorizationv1.ResourceAttributes) error {
	review, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + Namespace + ":" + Name, ResourceAttributes: &request},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return fmt.Errorf("%s %s: %w", request.Verb, request.Resource, ErrDenied)
	}
	return err
}

// alarming matches RBAC's refusals, but not those of an admission policy.
var alarming = regexp.MustCompile(`(?m)^.*(forbidden: User|panic|fatal error:|WARNING: DATA RACE).*$`)

// raceOfRejections matches the start of the one report that is excused. Upstream marks a pod at Permit as done under
// a read lock, so any two rejections race, its own timer's included. Both write true, and the pod gets only the first.
var raceOfRejections = regexp.MustCompile(`WARNING: DATA RACE\n` + accessByRejection + `(?:.+\n)*\n` + accessByRejection)

const accessByRejection = `.+ by goroutine \d+:\n  k8s\.io/kubernetes/pkg/scheduler/framework/runtime\.\(\*waitingPod\)\.stopWithStatus\(\)\n`

// CheckLog fails if a scheduler's log shows a forbidden request, a panic or a data race.
func CheckLog(log string) error {
	log = raceOfRejections.ReplaceAllString(log, "")
	if line := alarming.FindString(log); line != "" {
		return fmt.Errorf("the scheduler logged: %s", line)
	}
	return nil
}
