package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBoundPodBecomesReady(t *testing.T) {
	s := newScene(t)
	s.bindPod("server", 1, "")
	status := s.waitForPhase("server", v1.PodRunning).Status
	ready := slices.ContainsFunc(status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodReady && c.Status == v1.ConditionTrue
	})
	if !ready || status.StartTime == nil || len(status.ContainerStatuses) != 1 || status.ContainerStatuses[0].State.Running == nil {
		t.Errorf("want a Ready pod with a start time and a running container, got %v", &status)
	}
}

func TestNodeStatusEditsLast(t *testing.T) {
	s := newScene(t)
	s.apply(`
apiVersion: v1
kind: Node
metadata: {name: $NAME}
status:
  capacity: {pods: "10"}
  conditions: [{type: Ready, status: "False"}]`)
	// Once this pod runs, the kubelet has had its chance to overwrite the edit.
	s.bindPod("witness", 0, "")
	s.waitForPhase("witness", v1.PodRunning)
	eventually(t, func(ctx context.Context) error {
		node, err := shared.Client.CoreV1().Nodes().Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		tainted := slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeNotReady })
		if !tainted || node.Status.Conditions[0].Status != v1.ConditionFalse {
			return fmt.Errorf("want a tainted NotReady node, got %v and %v", node.Spec.Taints, node.Status.Conditions)
		}
		return nil
	})
}

func TestRunForEndsThePodAndFreesItsRoom(t *testing.T) {
	s := newScene(t)
	created := time.Now()
	s.bindPod("first", 2, "sandbox.gpulane.dev/run-for: 1s")
	s.waitForPhase("first", v1.PodSucceeded)
	if ran := time.Since(created); ran < time.Second {
		t.Errorf("the pod ran for %v, want at least 1s", ran)
	}
	s.bindPod("second", 2, "")
	s.waitForPhase("second", v1.PodRunning)
}

func TestDeletedPodLingers(t *testing.T) {
	for name, tc := range map[string]struct {
		graceSeconds int64
		annotations  string
		atLeast      time.Duration
	}{
		"for its grace period": {graceSeconds: 2, atLeast: 2 * time.Second},
		"longer with hang-for": {graceSeconds: 1, annotations: "sandbox.gpulane.dev/hang-for: 1s", atLeast: 2 * time.Second},
		"until stop-after":     {graceSeconds: 3600, annotations: "sandbox.gpulane.dev/stop-after: 1s", atLeast: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.bindPod("doomed", 1, tc.annotations)
			s.waitForPhase("doomed", v1.PodRunning)
			pods, deleted := shared.Client.CoreV1().Pods(s.name), time.Now()
			if err := pods.Delete(t.Context(), "doomed", *metav1.NewDeleteOptions(tc.graceSeconds)); err != nil {
				t.Fatal(err)
			}
			eventually(t, func(ctx context.Context) error {
				if _, err := pods.Get(ctx, "doomed", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
					return errors.Join(errors.New("the pod is not gone"), err)
				}
				return nil
			})
			if lingered := time.Since(deleted); lingered < tc.atLeast {
				t.Errorf("the pod went after %v, want at least %v", lingered, tc.atLeast)
			}
		})
	}
}

func TestKubeletRefusesPod(t *testing.T) {
	for wantReason, tc := range map[string]struct {
		gpus        int
		annotations string
	}{
		"OutOfnvidia.com/gpu":      {gpus: 1},
		"InvalidSandboxAnnotation": {annotations: "sandbox.gpulane.dev/run-for: soon"},
	} {
		t.Run(wantReason, func(t *testing.T) {
			s := newScene(t)
			s.bindPod("holder", 2, "")
			s.waitForPhase("holder", v1.PodRunning)
			// A terminating pod still holds its GPUs.
			if err := shared.Client.CoreV1().Pods(s.name).Delete(t.Context(), "holder", metav1.DeleteOptions{}); err != nil {
				t.Fatal(err)
			}
			s.bindPod("late", tc.gpus, tc.annotations)
			if got := s.waitForPhase("late", v1.PodFailed).Status.Reason; got != wantReason {
				t.Errorf("the reason is %q, want %q", got, wantReason)
			}
		})
	}
}
