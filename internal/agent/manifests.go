package agent

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"slices"

	appsv1 "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1 "k8s.io/client-go/applyconfigurations/core/v1"
	metav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1 "k8s.io/client-go/applyconfigurations/rbac/v1"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// Namespace holds the agent and its state.
const Namespace = "slipway-system"

const (
	agentName      = "slipway-agent"
	credentialsDir = "/etc/slipway"
	nonRootUser    = 65532

	priorityClass    = "system-cluster-critical"
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
)

// isOwn reports whether the agent needs an object in order to run. It never deletes one of those.
func (c Config) isOwn(id v1.ObjectID) bool {
	switch {
	case id.IsNamespace():
		return id.Name == c.ownNamespace()
	case id.Is(rbacGroup, "ClusterRoleBinding") && id.Name == agentName:
		return true
	}
	return id.Namespace == c.ownNamespace() && slices.Contains([]string{agentName, stateSecret, caSecret}, id.Name)
}

// InstalledToken returns the token of the agent that is installed in a cluster, or "" if none is.
func InstalledToken(ctx context.Context, cluster *kube.Client) (string, error) {
	secret, err := cluster.Core.Secrets(Namespace).Get(ctx, agentName, meta.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the Secret %s/%s: %w", Namespace, agentName, err)
	}
	return string(secret.Data["token"]), nil
}

// Install describes an agent that runs in its cluster.
type Install struct {
	v1.AgentToken
	// Image is the one to run. Without it that is the token's, or else LocalImage.
	Image, LocalImage string
	// APIServer, as HOST:PORT, is for a cluster with no network plugin or
	// kube-proxy yet: the agent then uses its node's network and calls that address.
	APIServer string
	PlainHTTP bool
	// OnControlPlane keeps it to those nodes. Tolerates holds the keys of further taints that they have.
	OnControlPlane bool
	Tolerates      []string
	// Env holds further variables, such as HTTPS_PROXY.
	Env map[string]string
}

// Manifests returns the objects that run the agent. The Deployment is last, so that its first pod finds all that it needs.
func (i Install) Manifests() ([]any, error) {
	secret := map[string][]byte{"token": []byte(i.AgentToken.Token)}
	args := []string{"agent", "--server=" + i.URL, "--token-file=" + credentialsDir + "/token"}
	if i.CABundle != "" {
		ca, err := base64.StdEncoding.DecodeString(i.CABundle)
		if err != nil {
			return nil, fmt.Errorf("read the server's CA bundle: %w", err)
		}
		secret["ca.crt"] = ca
		args = append(args, "--ca-file="+credentialsDir+"/ca.crt")
	}
	if i.PlainHTTP {
		args = append(args, "--plain-http")
	}
	pod, err := i.pod(args)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{"app.kubernetes.io/name": agentName}
	security := "restricted"
	if i.APIServer != "" {
		security = "privileged" // The only level that allows the host's network.
	}
	return []any{
		corev1.Namespace(Namespace).WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": security}),
		priorityQuota(),
		corev1.ServiceAccount(agentName, Namespace),
		rbacv1.ClusterRoleBinding(agentName).
			WithRoleRef(rbacv1.RoleRef().WithAPIGroup(rbacGroup).WithKind("ClusterRole").WithName("cluster-admin")).
			WithSubjects(rbacv1.Subject().WithKind("ServiceAccount").WithName(agentName).WithNamespace(Namespace)),
		corev1.Secret(agentName, Namespace).WithData(secret),
		appsv1.Deployment(agentName, Namespace).WithLabels(labels).WithSpec(appsv1.DeploymentSpec().
			WithReplicas(1).
			WithStrategy(appsv1.DeploymentStrategy().WithType("Recreate")). // Two agents must not share the inventory.
			WithSelector(metav1.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(corev1.PodTemplateSpec().WithLabels(labels).WithSpec(pod))),
	}, nil
}

// priorityQuota lets the namespace use the agent's priority class. GKE refuses such a pod unless a quota names its class.
// It sets no limit, so it never blocks a new pod while an old one is terminating, and needs no count from the quota controller.
func priorityQuota() *corev1.ResourceQuotaApplyConfiguration {
	scope := corev1.ScopedResourceSelectorRequirement().
		WithScopeName(core.ResourceQuotaScopePriorityClass).
		WithOperator(core.ScopeSelectorOpIn).
		WithValues(priorityClass)
	spec := corev1.ResourceQuotaSpec().WithScopeSelector(corev1.ScopeSelector().WithMatchExpressions(scope))
	return corev1.ResourceQuota(agentName, Namespace).WithSpec(spec)
}

// tolerations covers the taints that every node may have until the agent has installed an add-on.
// They are listed by key, because a pod that tolerates all taints returns to a node that is being drained.
func (i Install) tolerations() []*corev1.TolerationApplyConfiguration {
	keys := []string{
		// Both stay until a cloud controller manager has initialized the node.
		"node.cloudprovider.kubernetes.io/uninitialized",
		"node.cluster.x-k8s.io/uninitialized",
		// A cluster may have only such nodes until an autoscaler adds others.
		"CriticalAddonsOnly",
		// These wait for a service mesh or a storage driver. The agent uses neither.
		"cni.istio.io/not-ready",
		"disk.csi.azure.com/agent-not-ready",
		"ebs.csi.aws.com/agent-not-ready",
		"efs.csi.aws.com/agent-not-ready",
		"fsx.csi.aws.com/agent-not-ready",
		"s3.csi.aws.com/agent-not-ready",
	}
	if i.APIServer != "" {
		// These wait for the network plugin. Only a pod on the node's network can run without that.
		keys = append(keys, core.TaintNodeNotReady, core.TaintNodeNetworkUnavailable, "node.cilium.io/agent-not-ready")
	}
	keys = append(keys, i.Tolerates...)
	slices.Sort(keys)

	tolerate := func(key string) *corev1.TolerationApplyConfiguration {
		return corev1.Toleration().WithKey(key).WithOperator(core.TolerationOpExists)
	}
	tolerations := []*corev1.TolerationApplyConfiguration{tolerate(controlPlaneRole).WithEffect(core.TaintEffectNoSchedule)}
	for _, key := range slices.Compact(keys) {
		if key != controlPlaneRole {
			tolerations = append(tolerations, tolerate(key)) // With any effect: several of them are set as NoExecute.
		}
	}
	return tolerations
}

func (i Install) pod(args []string) (*corev1.PodSpecApplyConfiguration, error) {
	env := map[string]string{}
	maps.Copy(env, i.Env)
	pod := corev1.PodSpec().
		WithServiceAccountName(agentName).
		WithPriorityClassName(priorityClass).
		WithTolerations(i.tolerations()...).
		WithNodeSelector(map[string]string{"kubernetes.io/os": "linux"}).
		WithSecurityContext(corev1.PodSecurityContext().
			WithRunAsNonRoot(true).WithRunAsUser(nonRootUser).WithRunAsGroup(nonRootUser).WithFSGroup(nonRootUser).
			WithSeccompProfile(corev1.SeccompProfile().WithType(core.SeccompProfileTypeRuntimeDefault))).
		WithVolumes(corev1.Volume().WithName("credentials").
			WithSecret(corev1.SecretVolumeSource().WithSecretName(agentName).WithDefaultMode(0o440)))
	if i.OnControlPlane {
		pod.WithNodeSelector(map[string]string{controlPlaneRole: ""})
	}
	if i.APIServer != "" {
		host, port, err := net.SplitHostPort(i.APIServer)
		if err != nil {
			return nil, fmt.Errorf("read the API server's address, which should be HOST:PORT: %w", err)
		}
		env["KUBERNETES_SERVICE_HOST"] = host
		env["KUBERNETES_SERVICE_PORT"] = port
		pod.WithHostNetwork(true).WithDNSPolicy(core.DNSDefault)
	}
	container := corev1.Container().WithName("agent").WithImage(cmp.Or(i.Image, i.AgentToken.AgentImage, i.LocalImage)).WithArgs(args...).
		WithVolumeMounts(corev1.VolumeMount().WithName("credentials").WithMountPath(credentialsDir).WithReadOnly(true)).
		WithResources(corev1.ResourceRequirements().
			WithRequests(core.ResourceList{core.ResourceCPU: resource.MustParse("20m"), core.ResourceMemory: resource.MustParse("96Mi")}).
			WithLimits(core.ResourceList{core.ResourceMemory: resource.MustParse("1Gi")})).
		WithSecurityContext(corev1.SecurityContext().
			WithAllowPrivilegeEscalation(false).WithReadOnlyRootFilesystem(true).WithCapabilities(corev1.Capabilities().WithDrop("ALL")))
	for _, key := range slices.Sorted(maps.Keys(env)) {
		container.WithEnv(corev1.EnvVar().WithName(key).WithValue(env[key]))
	}
	return pod.WithContainers(container), nil
}
