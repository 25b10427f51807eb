package attach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	pollInterval = 250 * time.Millisecond
	// refusalGrace is how long a refusal must last to be final. A first pod may be refused until the API server's
	// caches have its quota.
	refusalGrace = 5 * time.Second
	// schedulerGrace is how long a new pod is given to get a node, or the reason why it gets none.
	schedulerGrace = 2 * time.Second
)

// Deployment is the agent's Deployment in one cluster.
type Deployment struct {
	installer       *Installer
	namespace, name string
}

// PodStatus describes the pod of the Deployment's current template. A pod of an earlier template does not count.
type PodStatus struct {
	Exists bool
	// Cause says why there is no pod.
	Cause string
	// Problem says why an existing pod does not run, if that is known. It completes the sentence "the pod ...".
	Problem string

	// refused is true if the API server has refused the pod, and oldPod if an earlier pod has not terminated.
	refused, oldPod bool
	// unscheduled is true if the scheduler has not processed the pod yet.
	unscheduled bool
}

// AwaitPod waits until the pod exists, or until hasCalled, which may be nil, reports a call from the agent.
// It fails with the cause when the API server keeps refusing the pod, or when the context ends.
func (d *Deployment) AwaitPod(ctx context.Context, hasCalled func(context.Context) bool) (PodStatus, error) {
	var (
		last    PodStatus
		since   time.Time // When the last status was first seen.
		failure error
	)
	for ctx.Err() == nil {
		status, err := d.PodStatus(ctx)
		if err == nil && status != last {
			last = status
			since = time.Now()
		}
		switch {
		case err != nil:
			// The next poll may work. An error from the context's end would only hide the cause.
			if failure == nil || !hasEnded(ctx) {
				failure = err
			}
		case status.Exists:
			if !status.unscheduled || time.Since(since) > schedulerGrace {
				return status, nil
			}
		case status.refused && time.Since(since) > refusalGrace:
			return status, errors.New(status.Cause)
		case !status.refused && !status.oldPod && hasCalled != nil && hasCalled(ctx): // An old pod's call says nothing of the new one.
			return status, nil
		default:
			failure = errors.New(status.Cause)
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
	switch {
	case last.Exists:
		return last, nil
	case failure == nil || errors.Is(ctx.Err(), context.Canceled):
		return last, ctx.Err()
	}
	return last, failure
}

// hasEnded reports whether ctx is done or past its deadline. A request can fail on the deadline before ctx.Err is set.
func hasEnded(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// PodStatus returns the current status without waiting.
func (d *Deployment) PodStatus(ctx context.Context) (PodStatus, error) {
	deployment, current, err := d.read(ctx)
	if err != nil {
		return PodStatus{}, err
	}
	pods, err := d.installer.Kube.Core.Pods(d.namespace).List(ctx, listOptionsFor(deployment))
	if err != nil {
		return PodStatus{}, fmt.Errorf("list the agent's pods: %w", err)
	}
	var oldPod string
	for _, pod := range pods.Items {
		switch {
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		case current != nil && metav1.IsControlledBy(&pod, current) && pod.DeletionTimestamp == nil:
			return statusOf(&pod), nil
		default:
			oldPod = pod.Name
		}
	}
	status := PodStatus{oldPod: oldPod != ""}
	refusal := refusalOf(deployment, current)
	switch {
	case refusal != "":
		status.refused = true
		status.Cause = "the cluster refuses the agent's pod: " + refusal
	case deployment.Spec.Paused:
		status.Cause = fmt.Sprintf("Deployment %s/%s is paused; resume it with kubectl rollout resume",
			d.namespace, d.name)
	case oldPod != "" && deployment.Status.ObservedGeneration >= deployment.Generation:
		status.Cause = fmt.Sprintf("the agent's old pod %s/%s has not ended, and the new one waits for that",
			d.namespace, oldPod)
	default:
		status.Cause = fmt.Sprintf("no controller has made a pod for Deployment %s/%s; check that kube-controller-manager is running",
			d.namespace, d.name)
	}
	return status, nil
}

// retryRefused deletes the current ReplicaSet if it has no pod and was refused one, so that the Deployment makes it
// again.
// Such a ReplicaSet waits up to a quarter of an hour between attempts, and keeps the message of the first.
func (d *Deployment) retryRefused(ctx context.Context) error {
	deployment, current, err := d.read(ctx)
	if err != nil {
		return err
	}
	if current == nil || current.Status.Replicas > 0 || refusalOf(deployment, current) == "" {
		return nil
	}
	unchanged := metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion},
	}
	err = d.installer.apps.ReplicaSets(d.namespace).Delete(ctx, current.Name, unchanged)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete ReplicaSet %s/%s, whose pod was refused: %w", d.namespace, current.Name, err)
	}
	return nil
}

// read returns the Deployment and the ReplicaSet of its current template, which is nil until a controller has made it.
// It compares templates, because the revision annotation names the old ReplicaSet until the old pod has ended.
func (d *Deployment) read(ctx context.Context) (*appsv1.Deployment, *appsv1.ReplicaSet, error) {
	deployment, err := d.installer.apps.Deployments(d.namespace).Get(ctx, d.name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("read the agent's Deployment: %w", err)
	}
	sets, err := d.installer.apps.ReplicaSets(d.namespace).List(ctx, listOptionsFor(deployment))
	if err != nil {
		return nil, nil, fmt.Errorf("list the agent's ReplicaSets: %w", err)
	}
	for _, set := range sets.Items {
		template := set.Spec.Template.DeepCopy()
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		if metav1.IsControlledBy(&set, deployment) && equality.Semantic.DeepEqual(*template, deployment.Spec.Template) {
			return deployment, &set, nil
		}
	}
	return deployment, nil, nil
}

func listOptionsFor(deployment *appsv1.Deployment) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)}
}

// refusalOf returns the API server's reason for refusing the pod or, before that, the ReplicaSet. It is "" if there is
// none.
func refusalOf(deployment *appsv1.Deployment, current *appsv1.ReplicaSet) string {
	if current != nil {
		for _, condition := range current.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Reason == "FailedCreate" {
				return condition.Message
			}
		}
		return ""
	}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentProgressing && condition.Reason == "ReplicaSetCreateError" {
			return condition.Message
		}
	}
	return ""
}

func statusOf(pod *corev1.Pod) PodStatus {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			// The first sentence has the reason. The rest is about preemption.
			reason, _, _ := strings.Cut(condition.Message, ". ")
			return PodStatus{Exists: true, Problem: "cannot be scheduled: " + reason}
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			return PodStatus{
				Exists: true, Problem: strings.TrimSuffix("does not start: "+waiting.Reason+": "+waiting.Message, ": "),
			}
		}
	}
	return PodStatus{Exists: true, unscheduled: pod.Spec.NodeName == ""}
}
