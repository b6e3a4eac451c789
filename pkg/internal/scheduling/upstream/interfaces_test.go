package upstream

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	fwk "k8s.io/kube-scheduler/framework"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	schedulerqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

var update = flag.Bool("update", false, "rewrite testdata/interfaces.txt, once each new method has been considered")

// A wrapper passes a new method of its interface through unseen. One that changes
// the cache, say, would leave the ledger behind with no sign.
func TestWrappedInterfacesHaveNoNewMethod(t *testing.T) {
	const path = "testdata/interfaces.txt"
	var lines []string
	for _, wrapped := range []reflect.Type{
		reflect.TypeFor[schedulercache.Cache](),
		reflect.TypeFor[schedulerqueue.SchedulingQueue](),
		reflect.TypeFor[framework.Framework](),
		reflect.TypeFor[fwk.APICacher](),
		reflect.TypeFor[fwk.SharedLister](),
		reflect.TypeFor[fwk.NodeToStatusReader](),
		reflect.TypeFor[resourcelock.Interface](),
		reflect.TypeFor[resourceinformers.TypedResourceSliceInformer](),
		reflect.TypeFor[resourceinformers.ResourceSliceIndexInformer](),
	} {
		name, _, _ := strings.Cut(wrapped.String(), "[")
		for method := range wrapped.Methods() {
			lines = append(lines, name+"."+method.Name)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	known, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if changed := sets.New(lines...).SymmetricDifference(sets.New(strings.Fields(string(known))...)); changed.Len() > 0 {
		t.Errorf("these methods have come or gone: %q. Check what each means for its wrapper, and run this test with -update", sets.List(changed))
	}
}
