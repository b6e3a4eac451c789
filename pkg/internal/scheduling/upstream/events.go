package upstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// eventWidth is how many events are sent at a time. A burst of failures makes hundreds,
// and a binding must not wait behind them in the API server.
const eventWidth = 8

// An event is sent again after resendAfter, up to mostResends times, which is about what upstream does.
const (
	resendAfter = 10 * time.Second
	mostResends = 11
)

// newForgetfulBroadcaster sends events and drops them. Upstream keeps each for 6 to
// 12 minutes to count repeats, which costs over 100 MiB for 100,000 pods.
func newForgetfulBroadcaster(ctx context.Context, sink events.EventSink) (events.EventBroadcaster, error) {
	broadcaster := events.NewBroadcaster(sink)
	unsent := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[*eventsv1.Event](resendAfter, resendAfter))
	context.AfterFunc(ctx, unsent.ShutDown)
	// The senders last, since a new goroutine would have to grow its stack for each call.
	for range eventWidth {
		go func() {
			for sendNext(ctx, sink, unsent) {
			}
		}()
	}
	if _, err := broadcaster.StartEventWatcher(func(event runtime.Object) { unsent.Add(event.(*eventsv1.Event)) }); err != nil {
		return nil, fmt.Errorf("recording events: %w", err)
	}
	return broadcaster, nil
}

// sendNext has an event sent again only while the API server cannot be reached. It returns false once the queue is shut down.
func sendNext(ctx context.Context, sink events.EventSink, unsent workqueue.TypedRateLimitingInterface[*eventsv1.Event]) bool {
	event, isShutDown := unsent.Get()
	if isShutDown {
		return false
	}
	defer unsent.Done(event)

	_, err := sink.Create(ctx, event)
	if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered && unsent.NumRequeues(event) < mostResends {
		unsent.AddRateLimited(event)
		return true
	}
	unsent.Forget(event)
	if err != nil && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot record an event", "reason", event.Reason, "object", klog.KRef(event.Regarding.Namespace, event.Regarding.Name))
	}
	return true
}
