package upstream

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"

	"github.com/gpulane/gpulane/internal/fixture"
)

// failingSink fails so many times.
type failingSink struct {
	events.EventSink
	err             error
	failures, tries int
}

func (s *failingSink) Create(context.Context, *eventsv1.Event) (*eventsv1.Event, error) {
	if s.tries++; s.tries <= s.failures {
		return nil, s.err
	}
	return nil, nil
}

func TestEventIsSentAgainOnlyIfUnanswered(t *testing.T) {
	unreachable := errors.New("connection refused")
	for name, tc := range map[string]struct {
		sink  failingSink
		tries int
	}{
		"sent":           {failingSink{}, 1},
		"refused":        {failingSink{err: apierrors.NewBadRequest("no"), failures: 1}, 1},
		"a short outage": {failingSink{err: unreachable, failures: 2}, 3},
		"a long outage":  {failingSink{err: unreachable, failures: 100}, 12},
	} {
		synctest.Test(t, func(t *testing.T) {
			broadcaster, err := newForgetfulBroadcaster(t.Context(), &tc.sink)
			if err != nil {
				t.Fatal(err)
			}
			broadcaster.NewRecorder(scheme.Scheme, "gpulane").Eventf(fixture.Pod("web").Obj(), nil, v1.EventTypeNormal, "Scheduled", "Binding", "bound")
			time.Sleep(time.Hour)
			broadcaster.Shutdown()
			synctest.Wait()
			if tc.sink.tries != tc.tries {
				t.Errorf("%s: %d tries, want %d", name, tc.sink.tries, tc.tries)
			}
		})
	}
}
