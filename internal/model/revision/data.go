package revision

import (
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// What deleting an object can cost.
const (
	losesContent = "what it holds is lost"
	uninstalls   = "its controller then uninstalls all that it has applied"
	destroys     = "its controller then destroys what it stands for"
)

// losses tells, by API group and kind, what deleting an object of a well-known kind costs. With it a plan
// can ask ahead. The agent finds all other cases in the cluster, by owner references and finalizers.
var losses = map[string]map[string]string{
	"":                        {"Namespace": losesContent, "PersistentVolume": losesContent, "PersistentVolumeClaim": losesContent},
	"apps":                    {"StatefulSet": "its pods stop"},
	"apiextensions.k8s.io":    {"CustomResourceDefinition": losesContent},
	"snapshot.storage.k8s.io": {"VolumeSnapshot": losesContent, "VolumeSnapshotContent": losesContent},

	"kustomize.toolkit.fluxcd.io": {"Kustomization": "Flux then deletes all that it has applied from it"},
	"helm.toolkit.fluxcd.io":      {"HelmRelease": "Flux then uninstalls the release"},
	"fluxcd.controlplane.io":      {"FluxInstance": "Flux Operator then uninstalls Flux", "ResourceSet": uninstalls},
	"argoproj.io": {
		"Application":    "Argo CD may then delete all that it has applied",
		"ApplicationSet": "its Applications are deleted too",
	},
	"helm.cattle.io":              {"HelmChart": uninstalls},
	"fleet.cattle.io":             {"GitRepo": uninstalls, "Bundle": uninstalls},
	"kappctrl.k14s.io":            {"App": uninstalls},
	"packaging.carvel.dev":        {"PackageInstall": uninstalls},
	"infra.contrib.fluxcd.io":     {"Terraform": destroys},
	"apiextensions.crossplane.io": {"CompositeResourceDefinition": "every object of the kinds that it defines is deleted too"},
	"pkg.crossplane.io":           {"Provider": uninstalls, "Configuration": uninstalls},

	"acid.zalan.do":                     {"postgresql": destroys},
	"cdi.kubevirt.io":                   {"DataVolume": destroys},
	"ceph.rook.io":                      {"CephCluster": destroys, "CephBlockPool": destroys, "CephFilesystem": destroys, "CephObjectStore": destroys},
	"clickhouse.altinity.com":           {"ClickHouseInstallation": destroys},
	"elasticsearch.k8s.elastic.co":      {"Elasticsearch": destroys},
	"k8s.mariadb.com":                   {"MariaDB": destroys, "Database": destroys},
	"kafka.strimzi.io":                  {"Kafka": destroys, "KafkaNodePool": destroys, "KafkaTopic": destroys},
	"kubevirt.io":                       {"VirtualMachine": destroys},
	"longhorn.io":                       {"Volume": destroys},
	"minio.min.io":                      {"Tenant": destroys},
	"mongodbcommunity.mongodb.com":      {"MongoDBCommunity": destroys},
	"mysql.oracle.com":                  {"InnoDBCluster": destroys},
	"objectbucket.io":                   {"ObjectBucketClaim": destroys},
	"pgv2.percona.com":                  {"PerconaPGCluster": destroys},
	"postgres-operator.crunchydata.com": {"PostgresCluster": destroys},
	"postgresql.cnpg.io":                {"Cluster": destroys, "Database": destroys},
	"psmdb.percona.com":                 {"PerconaServerMongoDB": destroys},
	"pxc.percona.com":                   {"PerconaXtraDBCluster": destroys},
	"rabbitmq.com":                      {"RabbitmqCluster": destroys},
}

// cloudGroups end the API groups whose kinds each stand for a resource outside the cluster.
var cloudGroups = []string{".crossplane.io", ".upbound.io", ".services.k8s.aws", ".cnrm.cloud.google.com"}

// crossplaneGroups are Crossplane's own, whose kinds configure it.
var crossplaneGroups = []string{"apiextensions.crossplane.io", "pkg.crossplane.io", "ops.crossplane.io", "protection.crossplane.io"}

// Loss tells what deleting the object costs, or returns "" if its kind is not
// known to hold data. It takes the kinds that a template has declared.
func Loss(id v1.ObjectID, declared []v1.GroupKind) string {
	loss := losses[id.APIGroup][id.Kind]
	if loss != "" {
		return loss
	}
	if slices.Contains(declared, v1.GroupKind{APIGroup: id.APIGroup, Kind: id.Kind}) {
		return "the template declares that its kind holds data"
	}
	inCloud := slices.ContainsFunc(cloudGroups, func(ending string) bool { return strings.HasSuffix(id.APIGroup, ending) })
	if inCloud && !slices.Contains(crossplaneGroups, id.APIGroup) && !strings.HasSuffix(id.Kind, "ProviderConfig") {
		return destroys
	}
	return ""
}

// HoldsData reports whether the object is of a kind that is deleted only with a grant.
func HoldsData(id v1.ObjectID, declared []v1.GroupKind) bool { return Loss(id, declared) != "" }

// KeepMark returns the annotation by which an object asks never to be deleted, as it is
// written in YAML, or "" if it has none. The function looks the object's annotations up.
func KeepMark(annotation func(key string) string) string {
	switch {
	case annotation(PruneAnnotation) == "false":
		return PruneAnnotation + `: "false"`
	case strings.EqualFold(strings.TrimSpace(annotation(HelmPolicyAnnotation)), "keep"):
		return HelmPolicyAnnotation + ": keep"
	}
	return ""
}

// The annotations that keep an object when it leaves the revision: Slipway's own, set to "false", and Helm's.
const (
	PruneAnnotation      = "slipway.dev/prune"
	HelmPolicyAnnotation = "helm.sh/resource-policy"
)
