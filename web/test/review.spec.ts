import { expect } from "@playwright/test";

import { button, dialog, field, look, test } from "./site";

const settings = (version: number) =>
  [1, 2, 3, 4, 5].map((n) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: c${n}, labels: {example.org/version: v${version}}}}`);

const workload = (image: string, more: string) => `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {${more} containers: [{name: web, image: "${image}"}]}}}}`;

const bodies = [
  [
    `{apiVersion: v1, kind: Namespace, metadata: {name: "search-{{ .team }}"}}`,
    `{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {team: "{{ .team }}", token: hunter1}}`,
    workload("example.org/web:1.0", ""),
  ],
  [
    `{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {team: "{{ .team }}", token: hunter2}}`,
    `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: team-view},
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "{{ .team }}"}]}`,
    workload("example.org/web:1.1", "hostNetwork: true,"),
  ],
];

const template = (version: number) => ({
  kind: "Template",
  metadata: { name: "edge" },
  spec: {
    version,
    parameters: [{ key: "team", type: "string" }],
    groups: [{ name: "main", body: [...bodies[version - 1]!, ...settings(version)].join("\n---\n") }],
  },
});

const cluster = (name: string, team: string, version: number, labels = {}) => ({
  kind: "Cluster",
  metadata: { name, labels },
  spec: { template: { name: "edge", version }, values: { team } },
});

test("a plan's review names each risk and each destructive step, and opens any object", async ({ page, site }) => {
  const teams = ["red", "blue", "green", ...Array.from({ length: 22 }, (_, n) => `t${n}`)];
  const fleet = (version: number) => teams.map((team, n) => cluster(`site-${String(n).padStart(2, "0")}`, team, version));
  site.apply(template(1), template(2), ...fleet(1));
  expect(() => site.apply(...fleet(2))).toThrow(/waits for approval/);
  const id = /(\w+) +WaitingForApproval/.exec(site.slipway("get", "plans"))![1]!;
  site.apply(cluster("site-00", "red", 1)); // That takes it out of the plan.

  await site.open(`/plans/${id}`);
  const section = (name: string) => page.getByRole("region", { name });
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Change 24 clusters");
  await expect(section("Declared")).toContainText("template edge v1 → v2");
  await expect(section("RBAC gains")).toContainText("Group blue gets ClusterRole cluster-admin");
  await expect(section("Privileges that pods gain")).toContainText("hostNetwork");
  await expect(section("Images")).toContainText("example.org/web 1.0 → 1.1");
  await expect(section("In many objects")).toContainText('label example.org/version: "v1" → "v2", in 5 objects');
  await expect(page.getByRole("article").filter({ hasText: "ConfigMap" })).toHaveCount(0);
  await look(page, "review");
  await section("Images").scrollIntoViewIfNeeded();
  await look(page, "review-risks");

  await button(section("Secrets that change"), "Secret token").click();
  await expect(dialog(page)).toContainText("token: (hidden, changed)");
  await expect(dialog(page)).not.toContainText("hunter");
  await field(dialog(page), "Object").fill("ClusterRoleB");
  await page.getByRole("option", { name: /team-view/ }).click();
  await field(dialog(page), "Cluster").fill("site-02");
  await page.getByRole("option", { name: "site-02" }).click();
  await expect(dialog(page)).toContainText("name: green");
  await look(page, "review-object");
  await page.keyboard.press("Escape");

  await button(page, "Approve").click();
  const steps = dialog(page).getByRole("listitem");
  await expect(dialog(page)).toContainText("This plan is destructive in 24 clusters");
  await expect(steps).toHaveCount(20);
  await expect(steps.nth(0)).toContainText("delete Namespace search-blue in site-01");
  await expect(steps.nth(1)).toContainText("delete Namespace search-green in site-02");
  await look(page, "review-approve");
  await button(dialog(page), "and 4 more").click();
  await expect(steps).toHaveCount(24);
  await expect(dialog(page)).not.toContainText("search-red");
});
