package object

// Incident is a cluster whose A100s look idle while inference cannot start:
// another team's job holds gpu-1, an agent has used up gpu-2's CPUs, and gpu-3
// and its node group carry a label that IncidentPod doesn't select.
func Incident() []Builder {
	a100 := func(name, accelerator string) *NodeBuilder {
		return Node(name).CPU(12).GPUs(A100, 1).Label("accelerator", accelerator)
	}
	return []Builder{
		Namespace("research"), Namespace("platform"),
		Node("cpu-1"), Node("cpu-2"),
		a100("gpu-1", "a100"), a100("gpu-2", "a100"), a100("gpu-3", "nvidia-a100"),
		Pod("nightly-training").In("research").GPUs(1).CPU(2).AlreadyOn("gpu-1"),
		Pod("log-agent").In("platform").CPU(10).AlreadyOn("gpu-2"),
		Pool("a100", "A100").NodeGroup(a100("a100-new", "nvidia-a100")),
	}
}

// IncidentPod is the model server, named chat, that cannot start in Incident.
func IncidentPod() *PodBuilder {
	return Pod("chat").Lane("interactive").GPUs(1).CPU(8).Select("accelerator", "a100")
}
