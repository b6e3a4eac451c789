//go:build soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/stage"
)

// episodeKey is the taint that keeps the waves off the episodes' nodes, and the label of the episodes' pods.
const episodeKey = "soak.example/episode"

// episode is a few pods that fill two small nodes, and one for which they must make way. Some
// evictions come only after seconds of waiting, which on a fast machine no pod of a wave lives to see.
// The waves' interactive pods may all find warm slots, and so evict nothing themselves.
type episode struct {
	name     string
	holders  []*fixture.PodBuilder
	claimant *fixture.PodBuilder
}

func episodeScene() []fixture.Builder {
	small := func(name string) fixture.Builder {
		return fixture.Node(name).Cards(fixture.T4, 2).Taint(episodeKey, v1.TaintEffectNoSchedule)
	}
	return []fixture.Builder{
		small("t4-0"), small("t4-1"), fixture.Namespace("holders"), fixture.Namespace("claimants"),
		fixture.Pool("t4").Models("T4").Fair(v1alpha1.FairShare{Reclaim: true}),
	}
}

// episodes have new names in each round.
func episodes(round int) []episode {
	pod := func(name string, gpus int) *fixture.PodBuilder {
		return fixture.Pod(fmt.Sprint(name, "-", round)).Namespace("holders").GPUs(gpus).Models("T4").
			Tolerate(episodeKey).Label(episodeKey, "true").Grace(time.Second)
	}
	movable := pod("movable", 1).OwnedBy("ReplicaSet", fmt.Sprint("movable-", round)).Prefer(100, v1.LabelHostname, "t4-0")
	return []episode{
		{"rank", []*fixture.PodBuilder{pod("batch", 2).Only("t4-0")}, pod("chat", 2).Lane(v1alpha1.LaneInteractive).Only("t4-0")},
		{"fair share", []*fixture.PodBuilder{pod("first", 2), pod("second", 2)}, pod("newcomer", 2).Namespace("claimants")},
		{"maxRuntime", []*fixture.PodBuilder{pod("notebook", 2).Lane(notebooks).Only("t4-0")}, pod("next", 2).Lane(notebooks).Only("t4-0")},
		{"a move", []*fixture.PodBuilder{movable, pod("pinned", 1).Only("t4-1")}, pod("large", 2)},
	}
}

// playEpisodes plays whole rounds until stop is closed.
func (t *traffic) playEpisodes(ctx context.Context, stop <-chan struct{}) error {
	for {
		t.rounds++
		for _, episode := range episodes(t.rounds) {
			if err := t.play(ctx, episode); err != nil {
				return fmt.Errorf("%s, in round %d: %w", episode.name, t.rounds, err)
			}
		}
		select {
		case <-stop:
			return nil
		default:
		}
	}
}

func (t *traffic) play(ctx context.Context, e episode) error {
	var movable []*v1.Pod
	for _, builder := range append(e.holders, e.claimant) {
		pod, err := t.createAndAwaitNode(ctx, builder.Manifest())
		if err != nil {
			return err
		}
		if metav1.GetControllerOf(pod) != nil {
			movable = append(movable, pod)
		}
	}
	for _, pod := range movable {
		if _, err := t.createAndAwaitNode(ctx, replacementOf(pod)); err != nil {
			return err
		}
	}
	played := metav1.ListOptions{LabelSelector: episodeKey}
	return errors.Join(
		t.client.CoreV1().Pods("holders").DeleteCollection(ctx, atOnce, played),
		t.client.CoreV1().Pods("claimants").DeleteCollection(ctx, atOnce, played))
}

func (t *traffic) createAndAwaitNode(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	pod, err := t.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return t.stage.AwaitPod(ctx, pod.Namespace+"/"+pod.Name, func(pod *v1.Pod) error {
		if pod.Spec.NodeName == "" {
			return fmt.Errorf("pod %s has no node: %s", pod.Name, stage.Scheduled(pod).Message)
		}
		return nil
	})
}
