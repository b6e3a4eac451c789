package tracker

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/gpu"
)

var errMissing = errors.New("not found")

// fakeDRA has one claim, named claim, and the classes of driverOf.
type fakeDRA struct {
	fwk.SharedDRAManager
	request resourceapi.DeviceRequest
}

func (d fakeDRA) ResourceClaims() fwk.ResourceClaimTracker   { return fakeClaims{request: d.request} }
func (fakeDRA) DeviceClasses() fwk.DeviceClassLister         { return fakeClasses{} }
func (fakeDRA) DeviceClassResolver() fwk.DeviceClassResolver { return fakeClasses{} }

type fakeClaims struct {
	fwk.ResourceClaimTracker
	request resourceapi.DeviceRequest
}

func (c fakeClaims) Get(_, name string) (*resourceapi.ResourceClaim, error) {
	if name != "claim" {
		return nil, errMissing
	}
	return &resourceapi.ResourceClaim{Spec: resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: []resourceapi.DeviceRequest{c.request}}}}, nil
}

var driverOf = map[string]string{"gpu.nvidia.com": "gpu.nvidia.com", "fast": "gpu.amd.com", "nic": "dra.net"}

type fakeClasses struct{ fwk.DeviceClassLister }

func (fakeClasses) Get(name string) (*resourceapi.DeviceClass, error) {
	if driverOf[name] == "" {
		return nil, errMissing
	}
	return &resourceapi.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourceapi.DeviceClassSpec{Selectors: selecting(driverOf[name])}}, nil
}

func (c fakeClasses) GetDeviceClass(name v1.ResourceName) *resourceapi.DeviceClass {
	class, _ := c.Get(map[v1.ResourceName]string{"example.com/fast": "fast", "example.com/nic": "nic", fixture.NVIDIA: "gpu.nvidia.com"}[name])
	return class
}

func selecting(driver string) []resourceapi.DeviceSelector {
	return []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: "device.driver == '" + driver + "'"}}}
}

func TestReadClaims(t *testing.T) {
	claiming := func(claim v1.PodResourceClaim) *fixture.PodBuilder {
		return fixture.Pod("p").Edit(func(pod *v1.Pod) { pod.Spec.ResourceClaims = []v1.PodResourceClaim{claim} })
	}
	claimant := claiming(v1.PodResourceClaim{Name: "device", ResourceClaimName: new("claim")})
	exactly := func(class string, selectors ...resourceapi.DeviceSelector) resourceapi.DeviceRequest {
		return resourceapi.DeviceRequest{Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: class, Selectors: selectors}}
	}
	nicElseGPU := resourceapi.DeviceRequest{FirstAvailable: []resourceapi.DeviceSubRequest{{DeviceClassName: "nic"}, {DeviceClassName: "fast"}}}
	for name, tc := range map[string]struct {
		pod     *fixture.PodBuilder
		request resourceapi.DeviceRequest
		want    Claims
	}{
		"a driver's own class":               {claimant, exactly("gpu.nvidia.com"), Claims{GPU: &ClaimRef{"claim", "gpu.nvidia.com"}}},
		"a freely named class":               {claimant, exactly("fast"), Claims{GPU: &ClaimRef{"claim", "fast"}}},
		"a request that selects GPUs":        {claimant, exactly("nic", selecting("gpu.intel.com")...), Claims{GPU: &ClaimRef{"claim", "nic"}}},
		"GPUs as a second choice":            {claimant, nicElseGPU, Claims{GPU: &ClaimRef{"claim", "fast"}}},
		"another kind of device":             {claimant, exactly("nic"), Claims{}},
		"a class that doesn't exist":         {claimant, exactly("fpga"), Claims{Classless: &ClaimRef{"claim", "fpga"}}},
		"a claim that doesn't exist":         {claiming(v1.PodResourceClaim{Name: "device", ResourceClaimName: new("other")}), exactly("fast"), Claims{}},
		"a template with no claim yet":       {claiming(v1.PodResourceClaim{Name: "device", ResourceClaimTemplateName: new("template")}), exactly("fast"), Claims{}},
		"a resource that a GPU class serves": {pod: fixture.Pod("p").Request("example.com/fast", 1), want: Claims{GPU: &ClaimRef{"example.com/fast", "fast"}}},
		"a resource of another class":        {pod: fixture.Pod("p").Request("example.com/nic", 1)},
		"a resource that the ledger counts":  {pod: fixture.Pod("p").GPUs(1).CPU("1")},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, readClaims(gpu.Builtin(), fakeDRA{request: tc.request}, tc.pod.Obj())); diff != "" {
				t.Errorf("claims (-want +got):\n%s", diff)
			}
		})
	}
}
