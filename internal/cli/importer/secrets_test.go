package importer

import (
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// written returns all the files and the report of a fleet that has one release with some values.
func written(t *testing.T, values string) string {
	t.Helper()
	documents, problems := engine.Objects("values.yaml", []byte(values))
	if problems != nil {
		t.Fatal(problems)
	}
	release := &Release{Name: "shop", Namespace: "shop", Chart: Chart{Repo: "https://charts.example.org", Name: "shop", Version: "1.0.0"}}
	release.AddValues(documents[0])
	var fleet Fleet
	fleet.Add(&Unit{Name: "shop", Cluster: "oslo", Release: release})
	var all strings.Builder
	for _, content := range fleet.Folder().Files {
		all.Write(content)
	}
	return all.String()
}

func TestSecretsAmongValuesAreNotWritten(t *testing.T) {
	t.Parallel()
	for _, values := range []string{
		`auth: {postgresPassword: hunter2}`,
		`rootpassword: hunter2`,
		`imagePullSecrets: [{username: ci, password: hunter2}]`,
		`existingDatabase: {password: hunter2}`,
		`REGISTRY_PULL_TOKEN: hunter2`,
		`script: "REGISTRY_PULL_TOKEN=hunter2 pull"`,
		`env: [{name: DB_PASSWORD, value: $hunter2.word}]`,
		`adminPassword: /abc/hunter2`,
		`DB_PASS: hunter2`,
		`password: 9922992299`,
		`password: {value: hunter2}`,
		`oidc: {clientSecret: hunter2}`,
		`datadog: {apiKey: hunter2, appKey: hunter2}`,
		`AWS_SECRET_ACCESS_KEY: hunter2`,
		`minio: {secretKey: hunter2}`,
		`secret_key_base: hunter2`,
		`tokens: {ci: hunter2}`,
		`secrets: {smtp: hunter2}`,
		`secret: {data: {anything: hunter2}}`,
		`credentials: {secretContents: {cloud: hunter2}}`,
		`key: hunter2hunter2hunter2hunter2`,
		`env: [{name: API_TOKEN, value: hunter2}]`,
		`args: [--verbose, --password=hunter2]`,
		`args: [--token, hunter2]`,
		`command: "redis-server --requirepass hunter2"`,
		`command: "login --password hunter2"`,
		`url: "postgres://app:hunter2@db/shop"`,
		`config: "[smtp]\nuser = a\npassword = hunter2\n"`,
		`config: '{"auth": {"client_secret": "hunter2"}}'`,
		`header: "Bearer hunter2hunter2hunter2"`,
		`pem: "-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----\n"`,
		`anything: "ENC[AES256_GCM,data:hunter2,type:str]"`,
		`extraObjects: [{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {user: hunter2}}]`,
	} {
		all := written(t, values)
		if strings.Contains(all, "hunter2") || strings.Contains(all, "9922992299") || !strings.Contains(all, "fromEnv") {
			t.Errorf("%s is not a password:\n%s", values, all)
		}
	}
}

func TestValuesThatOnlyNameASecretStay(t *testing.T) {
	t.Parallel()
	for _, values := range []string{
		`auth: {existingSecret: db, secretKeys: {adminPasswordKey: admin}}`,
		`tls: [{secretName: web-tls}]`,
		`imagePullSecrets: [registry]`,
		`secret: {name: db, key: password, create: true, mountPath: /etc/db}`,
		`env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: ci, key: token}}}]`,
		`password: ""`,
		`password: "{{ .Values.global.password }}"`,
		`password: $(DB_PASSWORD)`,
		`url: "postgres://app:$(DB_PASSWORD)@db/shop"`,
		`automountServiceAccountToken: false`,
		`tokenFile: /var/run/token`,
		`tolerations: [{key: node-role.kubernetes.io/control-plane}]`,
		`config: "api_key: !env_var API_KEY\npassword: ${PASSWORD}\n"`,
		`script: ': "${API_KEY:?is required}"'`,
		`bypass: all`,
		`oidc: {clientSecret: $oidc.clientSecret}`,
	} {
		if all := written(t, values); strings.Contains(all, "fromEnv") {
			t.Errorf("%s became a password:\n%s", values, all)
		}
	}
}

func TestAnObjectThatAControllerDecryptsIsLeftOut(t *testing.T) {
	t.Parallel()
	objects, _ := engine.Objects("s.yaml", []byte(`{apiVersion: example.org/v1, kind: SopsSecret, metadata: {name: s}, spec: {a: "ENC[AES256_GCM,data:YQ==]"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}`))
	var fleet Fleet
	fleet.Add(&Unit{Name: "shop", Cluster: "oslo", Groups: []Group{{Name: "shop", Objects: objects}}})
	for name, content := range fleet.Folder().Files {
		if strings.Contains(string(content), "kind: SopsSecret") {
			t.Errorf("%s has it:\n%s", name, content)
		}
	}
	notes := fleet.Notes()
	if len(notes) != 1 || notes[0].Effect != TurnedOff || !strings.Contains(notes[0].Message, "name its file in a group") {
		t.Errorf("the notes are %+v", notes)
	}
}
