package diagnosis

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

var codes = sets.New(
	DevicePluginMissing, DevicesUnhealthy, ResourceNameMismatch, NoGPUNodes, DeviceClassMissing, ResourceClaimMissing, DRADriverMissing, DeviceSelectorMismatch,
	ModelMismatch, GPUMemoryTooSmall, ComputeCapabilityTooLow, BackendMismatch, NotExclusive, PropertyUnknown, RequestExceedsNode,
	TaintNotTolerated, SelectorMismatch, VolumeConflict, NodeUnavailable, ScaleUpMismatch,
	GPUsBusy, Fragmented, GPUsStranded, RolloutDeadlock,
	WarmBufferProtected, LaneLimitReached, NamespaceLimitReached, GuaranteeProtected, HeldForOlderPod, WaitingForVictims,
	GangIncomplete, UnknownLane, LaneNotAllowed, PoolInvalid,
	InvalidRequest, ResourceQuotaExceeded, Other,
)

// LeadingCode returns the code of the first cause in a Report's Message. Whatever
// else the message quotes, the result is a declared code.
func LeadingCode(message string) Code {
	for {
		_, rest, found := strings.Cut(message, "[")
		if !found {
			return Other
		}
		if code, _, _ := strings.Cut(rest, "]"); codes.Has(Code(code)) {
			return Code(code)
		}
		message = rest
	}
}
