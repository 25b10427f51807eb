import { execFileSync } from "node:child_process";

import { expect } from "@playwright/test";

import { button, dialog, link, look, tab, test } from "./site";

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

test("another tool's objects are taken over once their differences are approved", async ({ page, site }) => {
  const objects = (level: string, password: string, annotations = {}) => [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "gateway", namespace: "default", annotations }, data: { level } },
    { apiVersion: "v1", kind: "Secret", metadata: { name: "gateway", namespace: "default", annotations }, stringData: { password } },
  ];
  const marks = { "meta.helm.sh/release-name": "gateway", "meta.helm.sh/release-namespace": "default" };
  const installed = { apiVersion: "v1", kind: "List", items: objects("debug", "old-password", marks) };
  kubectl("create", "--field-manager=helm", "-f", site.file("installed.json", JSON.stringify(installed)));
  const body = objects("info", "new-password")
    .map((object) => JSON.stringify(object))
    .join("\n---\n");
  site.apply(
    { kind: "Template", metadata: { name: "edge" }, spec: { version: 1, groups: [{ name: "gateway", verbatim: true, body }] } },
    { kind: "Cluster", metadata: { name: "oslo" }, spec: { template: { name: "edge", version: 1 } } },
  );
  site.agent(site.slipway("cluster", "token", "oslo"), kubeconfig);

  await site.open("/clusters/oslo");
  await tab(page, "Objects").click();
  await expect(page.getByRole("article").first()).toContainText("managed by Helm release default/gateway");
  await look(page, "cluster-unadopted");

  await link(page, "Review the takeover").click();
  await expect(page.getByRole("heading", { name: "Take over 2 objects in oslo" })).toBeVisible();
  await expect(page.getByText("2 objects from Helm release default/gateway")).toBeVisible();
  await expect(page.getByRole("article").filter({ hasText: "ConfigMap" })).toContainText(/debug.*info/s);
  await expect(page.getByRole("article").filter({ hasText: "Secret" })).toContainText("changed, and not shown");
  await look(page, "plan-takeover");

  await button(page, "Approve").click();
  await button(dialog(page), "Approve").click();
  await expect.poll(() => kubectl("get", "configmap", "gateway", "-o", "jsonpath={.data.level}"), { timeout: 60_000 }).toBe("info");
});
