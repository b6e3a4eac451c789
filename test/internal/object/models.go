package object

import v1 "k8s.io/api/core/v1"

// The resources of the vendors' device plugins.
const (
	NVIDIA v1.ResourceName = "nvidia.com/gpu"
	AMD    v1.ResourceName = "amd.com/gpu"
	Intel  v1.ResourceName = "gpu.intel.com/i915"
)

const nvidiaCountLabel = "nvidia.com/gpu.count"

// Model is a GPU as its vendor's own tools label it.
type Model struct {
	resource   v1.ResourceName
	countLabel string
	labels     map[string]string
}

// Models for NodeBuilder.GPUs.
var (
	T4   = nvidia("Tesla-T4", "15360", "7", "5")
	A10  = nvidia("NVIDIA-A10", "23028", "8", "6")
	A100 = nvidia("NVIDIA-A100-SXM4-80GB", "81920", "8", "0")
	H100 = nvidia("NVIDIA-H100-80GB-HBM3", "81559", "9", "0")

	MI300X = Model{resource: AMD, labels: map[string]string{
		"amd.com/gpu.product-name":             "AMD_Instinct_MI300X_OAM",
		"amd.com/gpu.device-id":                "74a1",
		"amd.com/gpu.vram":                     "192G",
		"amd.com/gpu.compute-memory-partition": "spx_nps1",
	}}
	Flex170 = Model{resource: Intel, countLabel: "gpu.intel.com/device.count", labels: map[string]string{
		"intel.feature.node.kubernetes.io/gpu": "true",
		"gpu.intel.com/product":                "Flex_170",
		"gpu.intel.com/family":                 "Flex_Series",
	}}
)

func nvidia(product, memoryMiB, computeMajor, computeMinor string) Model {
	return Model{resource: NVIDIA, countLabel: nvidiaCountLabel, labels: map[string]string{
		"nvidia.com/gpu.present":          "true",
		"nvidia.com/gpu.product":          product,
		"nvidia.com/gpu.memory":           memoryMiB,
		"nvidia.com/gpu.compute.major":    computeMajor,
		"nvidia.com/gpu.compute.minor":    computeMinor,
		"nvidia.com/gpu.replicas":         "1",
		"nvidia.com/gpu.sharing-strategy": "none",
	}}
}
