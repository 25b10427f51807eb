import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { button, dialog, look, tab, test } from "./site";

const kubeconfig = process.env.DEV_KUBECONFIG!;

function kubectl(...args: string[]) {
  return execFileSync(process.env.KUBECTL!, ["--kubeconfig", kubeconfig, "--cache-dir", `${kubeconfig}.cache`, ...args], {
    encoding: "utf8",
  });
}

/** The agent keeps its state in the cluster, which other tests use too. */
const forgetAgent = () => kubectl("delete", "secrets", "--all", "-n", "slipway-system");
test.beforeEach(() => void forgetAgent());
test.afterAll(() => void forgetAgent());

test("a chart is tested, and then removed without its delete hook", async ({ page, site }) => {
  const object = (name: string, hook?: string, data = {}) =>
    JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations: hook && { "helm.sh/hook": hook } }, data });
  const objects = [
    object("store"),
    object("store-ping", "test"),
    object("store-query", "test", { "not a key": "" }),
    object("store-erase", "pre-delete"),
  ];
  mkdirSync(join(site.dir, "chart/templates"), { recursive: true });
  site.file("chart/Chart.yaml", "{apiVersion: v2, name: store, version: 1.0.0}");
  site.file("chart/templates/all.yaml", objects.map((text) => text.replaceAll("}}", "} }")).join("\n---\n"));
  const fleet = (version: number, group: object) => [
    { kind: "Template", metadata: { name: "edge" }, spec: { version, groups: [group] } },
    { kind: "Cluster", metadata: { name: "oslo" }, spec: { template: { name: "edge", version } } },
  ];
  site.apply(...fleet(1, { name: "store", chart: { file: "chart", namespace: "default" } }));
  site.agent(site.slipway("cluster", "token", "oslo"), kubeconfig);
  site.slipway("wait", "cluster", "oslo");

  await site.open("/clusters/oslo");
  await tab(page, "Tests").click();
  await button(page, "Run tests").click();
  await button(dialog(page), "Run tests").click();
  await expect(page.getByText("ConfigMap default/store-query of group store has failed")).toBeVisible();
  await expect(page.getByText("Succeeded", { exact: true })).toBeVisible();
  await look(page, "cluster-tests");

  expect(() => site.apply(...fleet(2, { name: "none" }))).toThrow();
  const { status } = JSON.parse(site.slipway("get", "cluster", "oslo", "-o", "json")) as { status: { openPlan: string } };
  await site.open(`/plans/${status.openPlan}`);
  await button(page, "Approve").click();
  await expect(dialog(page)).toContainText("run ConfigMap default/store-erase");
  await dialog(page).getByLabel("Delete the charts without running their delete hooks").check();
  await dialog(page).getByLabel("I have read the destructive steps").check();
  await look(page, "plan-delete-hooks");
  await button(dialog(page), "Approve").click();
  await expect.poll(() => kubectl("get", "configmap", "store", "store-erase", "--ignore-not-found", "-o", "name")).toBe("");
});
