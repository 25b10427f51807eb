package lab

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
)

// NodeName is the name of the node that a cluster starts with.
const NodeName = "lab"

// The tag of a pod's first image tells the node what becomes of the pod. With any
// other tag it becomes ready or, if it is not restarted, succeeds at once.
const (
	// ImageMissing never starts.
	ImageMissing = ":missing"
	// ImageFails exits with an error.
	ImageFails = ":fails"
	// ImageWaits runs until a test writes the pod's phase.
	ImageWaits = ":waits"
)

// Node stands in for a kubelet and a storage driver. It runs no container and stores
// no data: it only writes the statuses of pods, and makes volumes for claims.
// As a kubelet does, it starts no pod while a Secret or ConfigMap that the pod needs is missing.
type Node struct {
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
	stop      func()
	// onStart holds a func(*corev1.Pod) by namespace.
	onStart sync.Map
}

// OnStart has a function called just before each pod of a namespace starts, to do what its program would.
// The namespace "" stands for all.
func (n *Node) OnStart(namespace string, play func(*corev1.Pod)) { n.onStart.Store(namespace, play) }

func (n *Node) play(pod *corev1.Pod) {
	for _, namespace := range []string{pod.Namespace, metav1.NamespaceAll} {
		if play, ok := n.onStart.Load(namespace); ok {
			play.(func(*corev1.Pod))(pod)
		}
	}
}

func startNode(ctx context.Context, client kubernetes.Interface) (*Node, error) {
	n := &Node{client: client, informers: informers.NewSharedInformerFactory(client, 0)}
	if err := n.Register(ctx, NodeName); err != nil {
		return nil, err
	}
	if err := n.addStorageClass(ctx); err != nil {
		return nil, err
	}
	core := n.informers.Core().V1()
	core.Pods().Informer()
	core.PersistentVolumeClaims().Informer()
	core.PersistentVolumes().Informer()

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	n.informers.Start(running.Done())
	var loop sync.WaitGroup
	// Each round starts from what it finds, so a write that fails is simply made again.
	loop.Go(func() {
		wait.UntilWithContext(running, func(ctx context.Context) {
			n.syncPods(ctx)
			n.syncVolumes(ctx)
		}, 50*time.Millisecond)
	})
	n.stop = func() {
		cancel()
		loop.Wait()
		n.informers.Shutdown()
	}
	return n, nil
}

// Register adds a node to the cluster, for pods that may not share one. The stand-in serves all nodes.
func (n *Node) Register(ctx context.Context, name string) error {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("5000"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	nodes := n.client.CoreV1().Nodes()
	if _, err := nodes.Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	// The API server taints every new node as not ready.
	_, err := nodes.Patch(ctx, name, types.MergePatchType, []byte(`{"spec": {"taints": null}}`), metav1.PatchOptions{})
	return err
}

func (n *Node) syncPods(ctx context.Context) {
	pods, _ := n.informers.Core().V1().Pods().Lister().List(labels.Everything()) // A cache does not fail.
	for _, pod := range pods {
		client := n.client.CoreV1().Pods(pod.Namespace)
		switch {
		case pod.Spec.NodeName == "":
		case pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds > 0:
			_ = client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		case pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending && n.canStart(ctx, pod):
			n.play(pod)
			_, _ = client.UpdateStatus(ctx, started(pod), metav1.UpdateOptions{})
		}
	}
}

func hasTag(pod *corev1.Pod, tag string) bool {
	return strings.HasSuffix(pod.Spec.Containers[0].Image, tag)
}

func (n *Node) canStart(ctx context.Context, pod *corev1.Pod) bool {
	if hasTag(pod, ImageMissing) {
		return false
	}
	secrets, configMaps := needs(pod)
	for _, name := range secrets {
		if _, err := n.client.CoreV1().Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return false
		}
	}
	for _, name := range configMaps {
		if _, err := n.client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return false
		}
	}
	return true
}

// needs returns the names of what a pod mounts or reads into its environment, and cannot do without.
func needs(pod *corev1.Pod) (secrets, configMaps []string) {
	add := func(names *[]string, name string, optional *bool) {
		if optional == nil || !*optional {
			*names = append(*names, name)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if source := volume.Secret; source != nil {
			add(&secrets, source.SecretName, source.Optional)
		}
		if source := volume.ConfigMap; source != nil {
			add(&configMaps, source.Name, source.Optional)
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, all := range container.EnvFrom {
			if source := all.SecretRef; source != nil {
				add(&secrets, source.Name, source.Optional)
			}
			if source := all.ConfigMapRef; source != nil {
				add(&configMaps, source.Name, source.Optional)
			}
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				add(&secrets, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			}
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				add(&configMaps, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
	return secrets, configMaps
}

// started returns a pod with the status that its image calls for. It gets no address, so nothing ever calls it.
func started(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.StartTime = new(metav1.Now())
	switch {
	case hasTag(pod, ImageFails):
		pod.Status.Phase = corev1.PodFailed
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && !hasTag(pod, ImageWaits):
		pod.Status.Phase = corev1.PodSucceeded
	default:
		pod.Status.Phase = corev1.PodRunning
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
		pod.Status.Conditions = append(pod.Status.Conditions, ready)
	}
	return pod
}
