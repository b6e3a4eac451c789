package controller

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

// Whatever else is in its spec, a pool keeps its name and the models that say which nodes it holds.
func FuzzDecodePool(f *testing.F) {
	f.Add(`{"lanes": [{"name": "batch", "limit": 4}], "warmBuffers": [{"shape": {"gpus": 1, "cpu": "8"}}]}`)
	f.Add(`{"warmBuffers": [{"shape": {"cpu": "1e-999999999"}}]}`)
	f.Add(`{"precedence": "high", "nodeSelector": [], "quotas": 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		var spec map[string]any
		if json.Unmarshal([]byte(text), &spec) != nil || spec == nil {
			return
		}
		spec["models"] = []any{"A100"}
		object := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "pool"}, "spec": spec}}
		pool, err := decode[v1alpha1.GPUPool](object, "models", "nodeSelector", "precedence")
		if pool.Name != "pool" || !slices.Equal(pool.Spec.Models, []string{"A100"}) || err != nil && len(pool.Spec.WarmBuffers) > 0 {
			t.Fatalf("got %+v (%v)", pool, err)
		}
	})
}
