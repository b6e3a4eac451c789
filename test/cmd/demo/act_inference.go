package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/stage"
)

func playInference(ctx context.Context, s *stage.Stage, p *page) error {
	p.say("Traffic spikes, and chat needs %d replicas. Each is timed from the request that creates it until it is seen Running "+
		"(a simulated kubelet pulls no image).", warmSlots)
	rows := [][]string{{"POD", "LANE", "NODE", "WAITED"}}
	for i := range warmSlots {
		name, created := fmt.Sprintf("chat-%d", i), time.Now()
		if err := s.Put(ctx, chatPod().Named(name)); err != nil {
			return err
		}
		pod, err := s.AwaitPod(ctx, name, stage.Running)
		if err != nil {
			return err
		}
		waited := fmt.Sprintf("%d ms", time.Since(created).Milliseconds())
		rows = append(rows, []string{pod.Name, pod.Annotations[v1alpha1.AnnotationAssignedLane], pod.Spec.NodeName, waited})
	}
	p.table(rows)

	train, err := s.AwaitApp(ctx, "train", batchShare, floodPods-batchShare)
	if err != nil {
		return err
	}
	p.say("They passed %d older batch pods. No node had to boot, and nothing was evicted.", len(train.Waiting))
	return showPool(ctx, s, p, poolGPUs, 0)
}
