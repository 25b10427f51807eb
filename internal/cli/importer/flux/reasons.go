package flux

import "github.com/slipway-fleet/slipway/internal/cli/importer"

const action = `spec\.(install|upgrade|rollback|uninstall|test)`

// reasons explain the known fields that are not carried over. The first that matches counts.
var reasons = []importer.Reason{
	importer.Because(importer.NotNeeded, `.*\.(interval|retryInterval)`, "the agent watches, and retries by itself"),
	importer.Because(importer.NotNeeded, `spec(\.\w+)?\.timeout`, "timeouts are in a RolloutPolicy"),
	importer.Because(importer.NotNeeded, `spec\.(install|upgrade)\.(strategy|remediation)`,
		"the agent retries, and a RolloutPolicy can roll back"),
	importer.Because(importer.NotNeeded, `spec\.rollback`, "slipway rollout undo goes back"),
	importer.Because(importer.NotNeeded, action+`\.(cleanupOnFail|keepHistory|replace|serverSideApply|disableTakeOwnership)|spec\.(maxHistory|persistentClient)`,
		"Slipway keeps no Helm release"),
	importer.Because(importer.NotNeeded, `metadata\.(labels|annotations|finalizers)|spec\.(chart\.metadata|commonMetadata)`,
		"these are on Flux's own object"),
	importer.Because(importer.NotNeeded, `spec\.artifacts\.(originRevision|revision)|spec\.(layerSelector|recurseSubmodules|sparseCheckout|gitImplementation)`,
		"it tells Flux how to fetch"),
	importer.Because(importer.NotNeeded, `spec\.decryption`, "encrypted values have become passwords"),
	importer.Because(importer.NotNeeded, `spec\.storageNamespace`,
		"delete Helm's records from there once Flux is stopped"),
	importer.Because(importer.Dropped, `spec\.(secretRef|certSecretRef|proxySecretRef|provider|passCredentials)`,
		"whoever reads the folder fetches with their own credentials, as from helm repo add or helm registry login"),
	importer.Because(importer.Dropped, `spec(\.chart\.spec)?\.verify`,
		"no signature is checked; slipway.lock pins a chart by its digest"),
	importer.Because(importer.Dropped, `spec\.serviceAccountName`,
		"the agent applies as cluster-admin; limit an add-on's authors with a role for that add-on"),
	importer.Because(importer.Dropped, `spec\.(prune|deletionPolicy)`,
		`Slipway prunes what leaves a release; annotate what must stay with slipway.dev/prune: "false"`),
	importer.Because(importer.Dropped, `spec(\.upgrade)?\.force`, "replacing an object takes an approval"),
	importer.Because(importer.NotNeeded, `spec\.wait`, "Slipway always judges an add-on's health"),
	importer.Because(importer.Dropped, `spec\.(healthChecks|waitStrategy)|`+action+`\.disableWait(ForJobs)?`,
		"Slipway judges the health of all of an add-on's objects, and of no others"),
	importer.Because(importer.Dropped, `spec\.healthCheckExprs`, "write these as the template's health rules"),
	importer.Because(importer.Dropped, `spec\.test`, "a release does not run the chart's tests"),
	importer.Because(importer.Dropped, `spec\.upgrade\.crds`, "Slipway also upgrades the CRDs in a chart's crds/"),
	importer.Because(importer.Dropped, `spec\.driftDetection\.mode`,
		"the agent repairs drift; name the fields to leave alone in ignoreFields"),
	importer.Because(importer.Dropped, `spec\.chart\.spec\.reconcileStrategy`, versionLabel),
}

const versionLabel = "Flux adds the source's revision to the chart's version, and Slipway does not; " +
	"the takeover shows the labels that change, such as helm.sh/chart"
