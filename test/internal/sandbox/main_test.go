package sandbox

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// shared is the cluster of every test that doesn't end its own.
var shared *Cluster

func TestMain(m *testing.M) {
	run := runTests
	if os.Getenv(doomedParentEnv) != "" {
		run = runDoomedParent
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	ctx := context.Background()
	if err := Build(ctx, ControlPlaneBinary, SchedulerBinary); err != nil {
		return err
	}
	if shared, err = Start(ctx); err != nil {
		return err
	}
	defer shared.Stop()
	m.Run()
	return nil
}

// scene is one test's namespace, and a node of the same name with two GPUs.
type scene struct {
	*testing.T
	name string
}

func newScene(t *testing.T) scene {
	t.Parallel()
	s := scene{T: t, name: "test-" + rand.String(8)}
	s.apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: $NAME}}
---
apiVersion: v1
kind: Node
metadata: {name: $NAME}
status: {capacity: {cpu: "4", memory: 8Gi, pods: "10", nvidia.com/gpu: "2"}}`)
	return s
}

// apply replaces $NAME with the scene's name.
func (s scene) apply(manifest string) {
	s.Helper()
	if err := shared.Apply(s.Context(), []byte("---\n"+strings.ReplaceAll(manifest, "$NAME", s.name))); err != nil {
		s.Fatal(err)
	}
}

// bindPod creates a pod on the scene's node. annotations is the inside of a YAML mapping.
func (s scene) bindPod(name string, gpus int, annotations string) {
	s.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: $NAME, annotations: {%s}}
spec:
  nodeName: $NAME
  initContainers: [{name: init, image: none}, {name: sidecar, image: none, restartPolicy: Always}]
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: %d}}}]`, name, annotations, gpus))
}

func (s scene) waitForPhase(name string, want v1.PodPhase) (pod *v1.Pod) {
	s.Helper()
	eventually(s.T, func(ctx context.Context) (err error) {
		if pod, err = shared.Client.CoreV1().Pods(s.name).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		if pod.Status.Phase != want {
			return fmt.Errorf("pod %s is %s, want %s", name, pod.Status.Phase, want)
		}
		return nil
	})
	return pod
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	if err := retry(t.Context(), 20*time.Second, check); err != nil {
		t.Fatal(err)
	}
}
