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

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Namespace holds the agent and its memory.
const Namespace = "slipway-system"

const (
	name        = "slipway-agent"
	credentials = "/etc/slipway"
	nobody      = 65532
)

// isOwn reports whether the agent needs an object in order to run. It never deletes one.
func isOwn(id revision.ID) bool {
	return id.Is("", "Namespace") && id.Name == Namespace ||
		id.Is("rbac.authorization.k8s.io", "ClusterRoleBinding") && id.Name == name ||
		id.Namespace == Namespace && (id.Name == name || id.Name == stateSecret)
}

// InstalledToken returns the token of the agent that is installed in a cluster, or "" if none is.
func InstalledToken(ctx context.Context, cluster *kube.Client) (string, error) {
	secret, err := cluster.Core.Secrets(Namespace).Get(ctx, name, meta.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return string(secret.Data["token"]), nil
}

// Install describes an agent that runs in its cluster.
type Install struct {
	wire.Token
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

// Manifests returns the objects that run the agent.
func (i Install) Manifests() ([]any, error) {
	secret := map[string][]byte{"token": []byte(i.Token.Token)}
	args := []string{"agent", "--server=" + i.URL, "--token-file=" + credentials + "/token"}
	if i.CABundle != "" {
		ca, err := base64.StdEncoding.DecodeString(i.CABundle)
		if err != nil {
			return nil, fmt.Errorf("read the server's CA bundle: %w", err)
		}
		secret["ca.crt"], args = ca, append(args, "--ca-file="+credentials+"/ca.crt")
	}
	if i.PlainHTTP {
		args = append(args, "--plain-http")
	}
	pod, err := i.pod(args)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{"app.kubernetes.io/name": name}
	security := "restricted"
	if i.APIServer != "" {
		security = "privileged" // The only level that allows the host's network.
	}
	return []any{
		corev1.Namespace(Namespace).WithLabels(map[string]string{"pod-security.kubernetes.io/enforce": security}),
		corev1.ServiceAccount(name, Namespace),
		rbacv1.ClusterRoleBinding(name).
			WithRoleRef(rbacv1.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName("cluster-admin")).
			WithSubjects(rbacv1.Subject().WithKind("ServiceAccount").WithName(name).WithNamespace(Namespace)),
		corev1.Secret(name, Namespace).WithData(secret),
		appsv1.Deployment(name, Namespace).WithLabels(labels).WithSpec(appsv1.DeploymentSpec().
			WithReplicas(1).
			WithStrategy(appsv1.DeploymentStrategy().WithType("Recreate")). // Two agents must not share the inventory.
			WithSelector(metav1.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(corev1.PodTemplateSpec().WithLabels(labels).WithSpec(pod))),
	}, nil
}

func (i Install) pod(args []string) (*corev1.PodSpecApplyConfiguration, error) {
	env := map[string]string{}
	maps.Copy(env, i.Env)
	pod := corev1.PodSpec().
		WithServiceAccountName(name).
		WithPriorityClassName("system-cluster-critical").
		WithNodeSelector(map[string]string{"kubernetes.io/os": "linux"}).
		WithSecurityContext(corev1.PodSecurityContext().
			WithRunAsNonRoot(true).WithRunAsUser(nobody).WithRunAsGroup(nobody).WithFSGroup(nobody).
			WithSeccompProfile(corev1.SeccompProfile().WithType(core.SeccompProfileTypeRuntimeDefault))).
		WithVolumes(corev1.Volume().WithName("credentials").WithSecret(corev1.SecretVolumeSource().WithSecretName(name).WithDefaultMode(0o440)))
	tolerate := func(key string) {
		pod.WithTolerations(corev1.Toleration().WithKey(key).WithOperator(core.TolerationOpExists).WithEffect(core.TaintEffectNoSchedule))
	}
	const controlPlane = "node-role.kubernetes.io/control-plane"
	tolerate(controlPlane)
	if i.OnControlPlane {
		pod.WithNodeSelector(map[string]string{controlPlane: ""})
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(i.Tolerates))) {
		if key != controlPlane {
			pod.WithTolerations(corev1.Toleration().WithKey(key).WithOperator(core.TolerationOpExists))
		}
	}
	if i.APIServer != "" {
		host, port, err := net.SplitHostPort(i.APIServer)
		if err != nil {
			return nil, fmt.Errorf("read the API server's address, which should be HOST:PORT: %w", err)
		}
		env["KUBERNETES_SERVICE_HOST"], env["KUBERNETES_SERVICE_PORT"] = host, port
		pod.WithHostNetwork(true).WithDNSPolicy(core.DNSDefault)
		// A node is not ready until the agent has installed the network plugin, so that must not evict it either.
		pod.WithTolerations(corev1.Toleration().WithKey(core.TaintNodeNotReady).WithOperator(core.TolerationOpExists))
		tolerate(core.TaintNodeNetworkUnavailable)
		tolerate("node.cloudprovider.kubernetes.io/uninitialized")
	}
	container := corev1.Container().WithName("agent").WithImage(cmp.Or(i.Image, i.Token.AgentImage, i.LocalImage)).WithArgs(args...).
		WithVolumeMounts(corev1.VolumeMount().WithName("credentials").WithMountPath(credentials).WithReadOnly(true)).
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
