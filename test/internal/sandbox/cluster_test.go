package sandbox

import (
	"context"
	"fmt"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func TestJobCompletes(t *testing.T) {
	s := newScene(t)
	s.apply(`
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: $NAME}
spec:
  template:
    metadata: {annotations: {sandbox.gpulane.dev/run-for: 100ms}}
    spec: {nodeName: $NAME, restartPolicy: Never, containers: [{name: main, image: none}]}`)
	eventually(t, func(ctx context.Context) error {
		job, err := shared.Client.BatchV1().Jobs(s.name).Get(ctx, "train", metav1.GetOptions{})
		if err == nil && job.Status.CompletionTime == nil {
			return fmt.Errorf("the Job has not completed: %v", &job.Status)
		}
		return err
	})
}

func TestEvictionHonoursTheBudgetOfADeployment(t *testing.T) {
	s := newScene(t)
	s.apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat, namespace: $NAME}
spec:
  replicas: 2
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat}}
    spec: {nodeName: $NAME, containers: [{name: main, image: none}]}`)

	s.setBudget(2)
	pods, err := shared.Client.CoreV1().Pods(s.name).List(t.Context(), metav1.ListOptions{})
	if err != nil || len(pods.Items) != 2 {
		t.Fatalf("want two pods, got %v, %v", pods, err)
	}
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pods.Items[0].Name, Namespace: s.name}}
	evictions := shared.Client.PolicyV1().Evictions(s.name)
	if err := evictions.Evict(t.Context(), eviction); !apierrors.IsTooManyRequests(err) {
		t.Errorf("with no pod to spare, the eviction returned %v; want a refusal", err)
	}

	s.setBudget(1)
	if err := evictions.Evict(t.Context(), eviction); err != nil {
		t.Errorf("with a pod to spare, the eviction returned %v", err)
	}
}

// setBudget covers the scene's two pods, and waits until the controller has counted both.
func (s scene) setBudget(minAvailable int) {
	s.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: all, namespace: $NAME}
spec: {minAvailable: %d, selector: {}}`, minAvailable))
	eventually(s.T, func(ctx context.Context) error {
		budget, err := shared.Client.PolicyV1().PodDisruptionBudgets(s.name).Get(ctx, "all", metav1.GetOptions{})
		if err == nil && (budget.Status.ObservedGeneration != budget.Generation || budget.Status.CurrentHealthy != 2) {
			return fmt.Errorf("want two healthy pods under the current budget, got %v", &budget.Status)
		}
		return err
	})
}

func TestApplyWaitsForACRD(t *testing.T) {
	s := newScene(t)
	s.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NAME.example}
spec:
  group: $NAME.example
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
# An empty document.
---
{apiVersion: v1, kind: List, items: [{apiVersion: $NAME.example/v1, kind: Widget, metadata: {name: one}}]}`)
	path := "/apis/" + s.name + ".example/v1/widgets/one"
	if err := shared.Client.Discovery().RESTClient().Get().AbsPath(path).Do(t.Context()).Error(); err != nil {
		t.Errorf("GET %s: %v", path, err)
	}
}

func TestServiceAccountIsSubjectToRBAC(t *testing.T) {
	s := newScene(t)
	kubeconfig, err := shared.KubeconfigFor(t.Context(), s.name, "default")
	if err != nil {
		t.Fatal(err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if user := "system:serviceaccount:" + s.name + ":default"; !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), user) {
		t.Errorf("listing nodes returned %v, want it forbidden to %s", err, user)
	}
}

func TestSchedulerServesMetrics(t *testing.T) {
	t.Parallel()
	scheduler, err := shared.StartScheduler(t.Context(), SchedulerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if metrics, err := scheduler.Metrics(t.Context()); err != nil || !strings.Contains(metrics, "scheduler_") {
		t.Errorf("want the scheduler's metrics, got %.200q, %v", metrics, err)
	}
	scheduler.Stop()
	if _, err := scheduler.Metrics(t.Context()); err == nil {
		t.Error("the scheduler still answers after Stop")
	}
}

func TestSchedulerThatExitsEarlyIsQuoted(t *testing.T) {
	t.Parallel()
	_, err := shared.StartScheduler(t.Context(), SchedulerOptions{Args: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Errorf("want the scheduler's own complaint, got %v", err)
	}
}
