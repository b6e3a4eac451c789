package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Lane is a class of work, such as interactive inference or batch. A pod joins
// one with the label gpulane.dev/lane. The lanes interactive (rank 100) and
// batch (rank 0) exist without an object; a Lane of the same name replaces them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=gpulane
// +kubebuilder:printcolumn:name="Rank",type=integer,JSONPath=`.spec.rank`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a lane's name must fit in a label value: at most 63 characters"
type Lane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Where the lane stands in the queue, and who may use it.
	// +kubebuilder:default={}
	// +optional
	Spec LaneSpec `json:"spec,omitempty"`
}

// LaneSpec is the definition of a lane.
type LaneSpec struct {
	// Waiting pods of a lane with a higher rank go first, whatever their
	// priority. Defaults to 0.
	// +kubebuilder:default=0
	// +optional
	Rank int32 `json:"rank,omitempty"`

	// The namespaces whose pods may use this lane. Defaults to all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// LaneList is a list of Lanes.
//
// +kubebuilder:object:root=true
type LaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Lane `json:"items"`
}
