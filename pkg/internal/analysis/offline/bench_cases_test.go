package offline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/analysis/snapshot"
)

const benchGangSize = 8

// benchCase is a cluster, and the pods that arrive in it.
type benchCase struct {
	name string
	// nodes, teams and gpus are 5,000, 10 and 4 unless they are set. The last is the most that a pod asks for.
	nodes, teams, gpus int
	full               float64
	// edit changes the i-th arriving pod, and prepare the cluster. Either may be nil.
	edit    func(pod *fixture.PodBuilder, i int)
	prepare func(objects *snapshot.Snapshot, arrivals []*v1.Pod)
	attempt attemptFunc
}

var (
	halfFull   = benchCase{name: "half-full", full: 0.5, attempt: comeAndGo}
	noRoom     = benchCase{name: "no-room", full: 1, edit: rankLowest, attempt: waitInVain}
	preempting = benchCase{name: "preempting", full: 1, edit: outrank, attempt: chooseVictims}
)

// placedCases are those in which each pod finds a node.
var placedCases = []benchCase{
	halfFull,
	{name: "98%-full", gpus: 1, full: 0.98, attempt: comeAndGo},
	{name: "1000-quotas", teams: 1000, full: 0.5, attempt: comeAndGo},
	{name: "identical", full: 0.5, edit: makeIdentical, attempt: comeAndGo},
	{name: "node-preference", full: 0.5, edit: preferZone, attempt: comeAndGo},
	{name: "volume", full: 0.5, edit: mountVolume, attempt: comeAndGo},
	{name: "anti-affinity", full: 0.5, edit: avoidReplicas, prepare: runReplicas, attempt: comeAndGo},
	{name: "required-spread", full: 0.5, edit: spreadOverZones, prepare: runReplicas, attempt: comeAndGo},
	{name: "preferred-spread", full: 0.5, edit: spreadReplicas, prepare: runReplicas, attempt: comeAndGo},
	{name: "zone-affinity", full: 0.5, edit: preferReplicasIn(v1.LabelTopologyZone), prepare: runReplicas, attempt: comeAndGo},
	{name: "host-affinity", full: 0.5, edit: preferReplicasIn(v1.LabelHostname), prepare: runReplicas, attempt: comeAndGo},
	{name: "host-port", full: 0.5, edit: takeHostPort, prepare: runReplicas, attempt: comeAndGo},
	{name: "network-device", full: 0.5, edit: wantNetworkDevice, prepare: addNetworkDevices, attempt: comeAndGo},
	{name: "workload-buffers", full: 0.5, prepare: keepWorkloadBuffers, attempt: comeAndGo},
	{name: "fair-share", teams: 1000, full: 0.5, prepare: shareFairly, attempt: comeAndGo},
}

var otherCases = []benchCase{
	noRoom,
	{name: "no-match", full: 0.5, edit: selectNothing, attempt: waitInVain},
	{name: "no-device", full: 0.5, edit: wantNetworkDevice, attempt: waitInVain},
	{name: "no-partner", full: 0.5, edit: joinNobody, attempt: waitInVain},
	{name: "no-rack", full: 0.5, edit: spreadOverNothing, attempt: waitInVain},
	{name: "gathering", full: 1, edit: waitLong, attempt: waitInVain},
	preempting,
	{name: "moving", full: 0.5, edit: wantWholeNode, prepare: scatterMovablePods, attempt: chooseMoves},
	{name: "gang-reclaims", full: 1, edit: outrankAsGang, attempt: chooseVictimsForGang},
}

func (tc *benchCase) build() (objects *snapshot.Snapshot, pods []*v1.Pod) {
	fleet := fixture.MixedFleet{Nodes: cmp.Or(tc.nodes, 5000), Full: tc.full, Teams: cmp.Or(tc.teams, 10)}
	objects = snapshotOf(fleet.Cluster())
	objects.TakenAt = fixture.Now
	for i, builder := range fleet.Arrivals(benchPods, cmp.Or(tc.gpus, 4)) {
		if tc.edit != nil {
			tc.edit(builder, i)
		}
		pod := builder.Obj()
		if pods = append(pods, pod); len(pod.Spec.Volumes) > 0 {
			addVolume(objects, pod, zoneOf(pod, i))
		}
	}
	if tc.prepare != nil {
		tc.prepare(objects, pods)
	}
	return objects, pods
}

// runReplicas makes every third running pod a replica of one of the arriving pods, with the same rules.
func runReplicas(objects *snapshot.Snapshot, arrivals []*v1.Pod) {
	for i := 0; 3*i < len(objects.Pods); i++ {
		replica, template := objects.Pods[3*i], arrivals[i%len(arrivals)]
		replica.Namespace = template.Namespace
		replica.Labels[fixture.AppLabel] = template.Labels[fixture.AppLabel]
		replica.Spec.Affinity = template.Spec.Affinity
		replica.Spec.TopologySpreadConstraints = template.Spec.TopologySpreadConstraints
		replica.Spec.Containers[0].Ports = template.Spec.Containers[0].Ports
	}
}

// addNetworkDevices gives them to a fifth of the nodes of each model.
func addNetworkDevices(objects *snapshot.Snapshot, _ []*v1.Pod) {
	for i := 0; i < len(objects.Nodes); i += 5 {
		objects.Nodes[i].Status.Capacity[fixture.EFA] = resource.MustParse("4")
		objects.Nodes[i].Status.Allocatable[fixture.EFA] = resource.MustParse("4")
	}
}

func keepWorkloadBuffers(objects *snapshot.Snapshot, _ []*v1.Pod) { keepBuffers(objects, true) }

func shareFairly(objects *snapshot.Snapshot, _ []*v1.Pod) { weighInGroups(objects, 50) }

// scatterMovablePods takes the empty nodes away, and lets the pods of the batch lane be moved.
func scatterMovablePods(objects *snapshot.Snapshot, _ []*v1.Pod) {
	isUsed := map[string]bool{}
	for _, pod := range objects.Pods {
		isUsed[pod.Spec.NodeName] = true
	}
	objects.Nodes = slices.DeleteFunc(objects.Nodes, func(node *v1.Node) bool {
		return !isUsed[node.Name] && node.Status.Capacity.Name(fixture.NVIDIA, "").Value() == 8
	})
	objects.Lanes = []*v1alpha1.Lane{fixture.Lane("experiments").Rank(-10).Obj(), fixture.Lane(v1alpha1.LaneBatch).Movable().Obj()}
}

func makeIdentical(pod *fixture.PodBuilder, _ int) {
	*pod = *fixture.Pod("replica").Namespace("team-0").OwnedBy("ReplicaSet", "replica").GPUs(1).CPU("4").Memory("16Gi").Tolerate(string(fixture.NVIDIA))
}

func wantNetworkDevice(pod *fixture.PodBuilder, _ int) { pod.Amount(fixture.EFA, "1") }

func joinNobody(pod *fixture.PodBuilder, _ int) { pod.Join("nobody", v1.LabelTopologyZone) }

func spreadOverNothing(pod *fixture.PodBuilder, _ int) {
	pod.Label(fixture.AppLabel, "spread").SpreadOver("example.com/no-rack", fixture.AppLabel)
}

func zoneOf(pod *v1.Pod, i int) string {
	if zone, selected := pod.Spec.NodeSelector[v1.LabelTopologyZone]; selected {
		return zone
	}
	return fmt.Sprint("zone-", i%3)
}

func inZone(zone string) v1.NodeSelectorTerm {
	return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{zone}}}}
}

func preferZone(pod *fixture.PodBuilder, i int) {
	pod.Prefer(100, v1.LabelTopologyZone, fmt.Sprint("zone-", i%3))
}

func spreadReplicas(pod *fixture.PodBuilder, _ int) {
	pod.PreferSpreadOver(v1.LabelHostname, fixture.AppLabel).PreferSpreadOver(v1.LabelTopologyZone, fixture.AppLabel)
}

func spreadOverZones(pod *fixture.PodBuilder, _ int) {
	pod.SpreadOver(v1.LabelTopologyZone, fixture.AppLabel)
}

func appOf(pod *fixture.PodBuilder) string { return pod.Obj().Labels[fixture.AppLabel] }

func avoidReplicas(pod *fixture.PodBuilder, _ int) { pod.Avoid(appOf(pod), v1.LabelHostname) }

func preferReplicasIn(topologyKey string) func(*fixture.PodBuilder, int) {
	return func(pod *fixture.PodBuilder, _ int) { pod.PreferToJoin(appOf(pod), topologyKey) }
}

// takeHostPort gives all workloads the same port, so that about half of the nodes have it in use.
func takeHostPort(pod *fixture.PodBuilder, _ int) { pod.HostPort(8000) }

// wantWholeNode leaves the pod waiting beside scattered GPUs, for long enough that others are moved.
func wantWholeNode(pod *fixture.PodBuilder, i int) {
	makeIdentical(pod, i)
	pod.GPUs(8).Age(time.Hour)
}

func outrankAsGang(pod *fixture.PodBuilder, i int) {
	outrank(pod, i)
	pod.InGangOf(appOf(pod), benchGangSize)
}

func mountVolume(pod *fixture.PodBuilder, _ int) {
	pod.Edit(func(pod *v1.Pod) {
		pod.Spec.Volumes = []v1.Volume{{Name: "weights", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}}}
	})
}

func addVolume(objects *snapshot.Snapshot, pod *v1.Pod, zone string) {
	objects.Volumes = append(objects.Volumes, &v1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       v1.PersistentVolumeSpec{NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{inZone(zone)}}}},
	})
	objects.VolumeClaims = append(objects.VolumeClaims, &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       v1.PersistentVolumeClaimSpec{VolumeName: pod.Name},
		Status:     v1.PersistentVolumeClaimStatus{Phase: v1.ClaimBound},
	})
}

// rankLowest makes the pod the lowest there is, so that both schedulers look for victims in vain.
func rankLowest(pod *fixture.PodBuilder, _ int) { pod.Lane("experiments").Priority(0) }

func selectNothing(pod *fixture.PodBuilder, _ int) { pod.Select(fixture.ModelLabel, "B200") }

// waitLong makes the pod one whose attempt also picks a node to gather on.
func waitLong(pod *fixture.PodBuilder, i int) {
	rankLowest(pod, i)
	pod.Age(time.Hour)
}

// outrank lets the pod evict others: by lane for gpulane, by priority for stock.
func outrank(pod *fixture.PodBuilder, _ int) { pod.Lane(v1alpha1.LaneInteractive).Priority(1000) }
