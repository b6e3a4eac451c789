package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	schedulingv1alpha1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// GroupBuilder builds a PodGroup.
type GroupBuilder struct{ group schedulingv1alpha1.PodGroup }

// PodGroup starts a PodGroup in the default namespace.
func PodGroup(name string, minMember int32) *GroupBuilder {
	return &GroupBuilder{schedulingv1alpha1.PodGroup{
		TypeMeta:   metav1.TypeMeta{APIVersion: schedulingv1alpha1.SchemeGroupVersion.String(), Kind: "PodGroup"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec:       schedulingv1alpha1.PodGroupSpec{MinMember: minMember},
	}}
}

// In sets the namespace.
func (b *GroupBuilder) In(namespace string) *GroupBuilder {
	b.group.Namespace = namespace
	return b
}

// Timeout sets scheduleTimeoutSeconds.
func (b *GroupBuilder) Timeout(seconds int32) *GroupBuilder {
	b.group.Spec.ScheduleTimeoutSeconds = &seconds
	return b
}

// Build implements Builder.
func (b *GroupBuilder) Build() []runtime.Object { return finished{&b.group}.Build() }

// Member starts a pod of a PodGroup, with its name.
func Member(group string) *PodBuilder {
	b := Pod(group)
	metav1.SetMetaDataLabel(&b.pod.ObjectMeta, schedulingv1alpha1.PodGroupLabel, group)
	return b
}
