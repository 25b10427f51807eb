import { execFileSync } from "node:child_process";

import { expect, type Page } from "@playwright/test";

import { button, dialog, field, link, look, tab, test } from "./site";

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

const template = (name: string, version: number) => ({
  kind: "Template",
  metadata: { name },
  spec: {
    version,
    parameters: [
      { key: "level", type: "string", default: "info" },
      { key: "token", type: "string", format: "password", default: "" },
    ],
    groups: [
      {
        name: "main",
        body: `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}, namespace: default}, data: {version: v${version}, level: "{{ .level }}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: ${name}, namespace: default}, stringData: {token: "{{ .token }}"}}`,
      },
    ],
  },
});

const addon = (name: string, matchLabels = {}) => ({
  kind: "Addon",
  metadata: { name },
  spec: { template: { name, version: 1 }, selector: { matchLabels } },
});

const cluster = (name: string, env: string, addons?: object) => ({
  kind: "Cluster",
  metadata: { name, labels: { env } },
  spec: { template: { name: "base", version: 1 }, addons },
});

const library = [
  ...[template("base", 1), template("dns", 1), template("dns", 2), template("metrics", 1), template("metrics", 2)],
  ...[addon("dns"), addon("metrics", { env: "prod" })],
];

const cell = (page: Page, addon: string, row: string) => button(page, new RegExp(`^${addon} in ${row} ?:`));

async function start(page: Page, verb: string) {
  await button(dialog(page), verb).click();
  await expect(page).toHaveURL(/\/plans\/./);
}

test("an add-on is promoted, pinned and undone from the matrix, and a cluster shows it apart", async ({ page, site }) => {
  const own = { dns: { values: { level: "debug", token: "only-for-oslo" } } };
  site.apply(...library, cluster("oslo", "prod", own), cluster("rome", "prod"), cluster("lab", "dev"));
  site.agent(site.slipway("cluster", "token", "oslo"), kubeconfig);
  const live = () => kubectl("get", "configmap", "dns", "-o", "jsonpath={.data.version} {.data.level}");
  const liveToken = () => atob(kubectl("get", "secret", "dns", "-o", "jsonpath={.data.token}"));
  await site.open("/addons");
  await expect(cell(page, "dns", "oslo")).toContainText("v1 Healthy", { timeout: 60_000 });
  await expect(cell(page, "metrics", "lab")).toHaveCount(0);

  await cell(page, "dns", "rome").click();
  await dialog(page).getByLabel("Pin it").check();
  await expect(button(dialog(page), "Review the plan")).toBeDisabled();
  await field(dialog(page), "Reason").fill("Waits for the audit");
  await look(page, "addon-pin");
  await button(dialog(page), "Review the plan").click();
  await start(page, "Save");

  await link(page, "Add-ons").click();
  await field(page, "Rows").selectOption("env");
  await cell(page, "dns", "env=prod").click();
  await expect(dialog(page)).toContainText("rome: pinned to v1 Waits for the audit");
  await button(dialog(page), "Review the plan").click();
  await expect(dialog(page)).toContainText("Add-on dns in 1 cluster");
  await look(page, "addon-promote");
  await start(page, "Promote");
  const promotion = page.url().split("/").at(-1)!;
  await expect(page.getByRole("heading", { name: "Upgrade dns in oslo" })).toBeVisible();
  await expect.poll(live).toBe("v2 debug");
  await page.goBack();
  await expect(cell(page, "dns", "env=prod")).toContainText(/v1 1 no agent.*v2 1 healthy.*1 pinned to v1/);
  await expect(cell(page, "dns", "env=dev")).not.toContainText("v2");
  await look(page, "addons-by-label");

  await field(page, "Rows").selectOption("");
  await expect(cell(page, "dns", "rome")).toContainText("Waits for the audit");
  await look(page, "addons");
  await cell(page, "dns", "oslo").click();
  await button(dialog(page), `Undo ${promotion}…`).click();
  await start(page, "Undo");
  await expect.poll(live).toBe("v1 debug");

  // Neither a pin nor the cluster's form loses the cluster's own values, though the console never sees the password.
  await link(page, "Add-ons").click();
  await cell(page, "dns", "oslo").click();
  await dialog(page).getByLabel("Pin it").check();
  await field(dialog(page), "Pin to").selectOption("dns v2");
  await field(dialog(page), "Reason").fill("Tries it first");
  await button(dialog(page), "Review the plan").click();
  await start(page, "Save");
  await expect.poll(live).toBe("v2 debug");
  await site.open("/clusters/oslo/edit");
  await field(page, "Title").fill("Oslo");
  await button(page, "Review the plan").click();
  await expect(button(dialog(page), "Save")).toBeVisible();
  await expect(dialog(page)).not.toContainText("dns");
  await button(dialog(page), "Save").click();
  await expect(page).not.toHaveURL(/edit/);
  expect(liveToken()).toBe("only-for-oslo");

  await site.open("/clusters/oslo");
  const units = page.getByRole("table", { name: "Template and add-ons" }).getByRole("row");
  await expect(units).toContainText([/base template\s*v1/, /dns\s*v2SyncedHealthy.*pinned to v2 Tries it first/, /metrics\s*v1/]);
  await look(page, "cluster-addons");
  await tab(page, "Objects").click();
  await expect(page.getByRole("table", { name: "Objects of Add-on dns: main" })).toContainText("default/dns");
  await tab(page, "History").click();
  await field(page, "History of").selectOption("dns");
  await expect(page.getByRole("button", { name: /^Release \d/ })).toContainText(["dns v2", "dns v1", "dns v2", "dns v1"]);
  await expect(page.getByRole("article").filter({ hasText: "ConfigMap" })).toContainText(/v1.*v2/s);
});

test("a change of labels shows the add-on that goes, and waits for approval", async ({ page, site }) => {
  site.apply(...library, cluster("rome", "prod"));
  await site.open("/clusters/rome/edit");
  await field(page, "Labels").press("Backspace");
  await button(page, "Review the plan").click();
  await expect(dialog(page).getByRole("region", { name: "Add-ons" })).toContainText("add-on metrics is removed");
  await look(page, "addon-goes");
  await start(page, "Ask for approval");
  await button(page, "Open objects…").last().click();
  await expect(field(dialog(page), "Cluster")).toHaveValue("rome/metrics");
  await expect(dialog(page)).toContainText("name: metrics");
});

test("the plans of add-ons start with the plan that they came with", async ({ page, site }) => {
  site.apply(...library, cluster("rome", "prod"));
  const changed = cluster("rome", "prod", { dns: { version: 2, reason: "Tries it first" } });
  const content = { apiVersion: "slipway.dev/v1", ...changed, spec: { ...changed.spec, values: { level: "debug" } } };
  const response = await page.request.post(`${site.url}/v1/plans`, {
    headers: { Authorization: `Bearer ${site.token}` },
    data: { then: "propose", documents: [{ content }] },
  });
  await site.open(`/plans/${((await response.json()) as { id: string }).id}`);
  await expect(page.getByRole("region", { name: "Add-on dns" })).toContainText("Add-on dns in 1 cluster");
  await expect(page.getByRole("heading", { name: /in 1 cluster/i })).toHaveCount(2);
  await look(page, "plan-with-addons");
  await button(page, "Start").click();
  await link(page, "Change dns in rome").click();
  await expect(page.getByRole("table", { name: "Clusters of the rollout" })).toContainText("romedns");
  await link(page.getByRole("navigation"), "Plans").click();
  await expect(
    page
      .getByRole("row", { name: /Change dns in rome/ })
      .getByRole("cell")
      .nth(1),
  ).toHaveText("dns");
});

test("a role for one add-on is offered changes to that one only, in a large fleet", async ({ page, site }) => {
  const fleet = Array.from({ length: 300 }, (_, n) => cluster(`shop-${String(n).padStart(3, "0")}`, "prod"));
  site.apply(...library, ...fleet);
  await site.open("/access?tab=tokens");
  await button(page, "Make a token").click();
  await field(page, "Name").fill("dns-team");
  await dialog(page)
    .getByLabel(/^viewer/)
    .uncheck();
  await dialog(page)
    .getByLabel(/^operator/)
    .check();
  await field(page, "Only for the add-on").fill("dns");
  await expect(button(dialog(page), "Make a token")).toBeDisabled();
  await field(page, "Namespaces").fill("default");
  await page.keyboard.press("Enter");
  await look(page, "token-addon");
  await button(dialog(page), "Make a token").click();
  const token = await page.getByRole("group", { name: "The new token" }).innerText();
  await expect(page.getByRole("row", { name: /dns-team/ })).toContainText("add-on dns, in default");
  await button(page, "Sign out").click();
  await expect(field(page, "Token")).toBeVisible();

  await site.open("/addons", token);
  await cell(page, "metrics", "All clusters").click();
  await expect(dialog(page)).toContainText("300 no agent");
  await expect(button(dialog(page), /Review the plan|Undo/)).toHaveCount(0);
  await page.keyboard.press("Escape");
  await field(page, "Search").fill("shop-299");
  await cell(page, "dns", "shop-299").click();
  await dialog(page).getByLabel("Turn it off").check();
  await field(dialog(page), "Reason").fill("It has its own");
  await button(dialog(page), "Review the plan").click();
  await start(page, "Ask for approval");
  await expect(button(page, "Reject")).toBeVisible();
  await expect(button(page, "Approve")).toHaveCount(0);
  site.slipway("approve", page.url().split("/").at(-1)!);
  await page.goBack();
  await expect(cell(page, "dns", "shop-299")).toContainText("turned off It has its own");
  await field(page, "Search").fill("");
  await expect(cell(page, "dns", "shop-000")).toBeVisible();
  expect(await page.getByRole("row").count()).toBeLessThan(60);
});
