package controller

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

func TestDecode(t *testing.T) {
	const (
		whose    = `"models": ["A100"], "nodeSelector": {"matchLabels": {"zone": "east"}}, "precedence": 3`
		badShape = `"warmBuffers": [{"name": "chat", "shape": {"gpus": 1, "cpu": "plenty"}}]`
	)
	essentials := v1alpha1.GPUPoolSpec{Models: []string{"A100"}, NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"zone": "east"}}, Precedence: 3}
	whole := essentials
	whole.Lanes = []v1alpha1.PoolLane{{Name: "batch"}}
	for name, tc := range map[string]struct {
		spec       string
		want       v1alpha1.GPUPoolSpec
		unreadable bool
	}{
		"a readable pool":                       {whose + `, "lanes": [{"name": "batch"}]`, whole, false},
		"a field of a later version":            {whose + `, "novelty": true`, essentials, false},
		"a bad quantity keeps the pool's nodes": {whose + `, "lanes": [{"name": "batch"}], ` + badShape, essentials, true},
		"a field of the wrong type":             {whose + `, "lanes": "batch"`, essentials, true},
		"one bad essential keeps the others": {
			`"models": "A100", "nodeSelector": {"matchLabels": {"zone": "east"}}, "precedence": 3`,
			v1alpha1.GPUPoolSpec{NodeSelector: essentials.NodeSelector, Precedence: 3}, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			object := &unstructured.Unstructured{}
			text := `{"apiVersion": "gpulane.dev/v1alpha1", "kind": "GPUPool", "metadata": {"name": "p", "generation": 4}, "spec": {` + tc.spec + `}}`
			if err := object.UnmarshalJSON([]byte(text)); err != nil {
				t.Fatal(err)
			}
			pool, err := decode[v1alpha1.GPUPool](object, "models", "nodeSelector", "precedence")
			if (err != nil) != tc.unreadable || err != nil && !strings.HasPrefix(err.Error(), "spec cannot be read: ") {
				t.Errorf("the error is %v; want one: %t", err, tc.unreadable)
			}
			if pool.Name != "p" || pool.Generation != 4 {
				t.Errorf("the metadata is %v", pool.ObjectMeta)
			}
			if diff := cmp.Diff(tc.want, pool.Spec); diff != "" {
				t.Errorf("spec (-want +got):\n%s", diff)
			}
		})
	}
}
