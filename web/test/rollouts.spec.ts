import { expect } from "@playwright/test";

import { button, dialog, field, look, test } from "./site";

const template = {
  kind: "Template",
  metadata: { name: "shop" },
  spec: {
    version: 1,
    parameters: [
      { key: "greeting", type: "string", title: "Greeting", default: "hello" },
      { key: "search", type: "boolean", default: true },
    ],
    groups: [
      {
        name: "main",
        body: `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}, data: {greeting: "{{ .greeting }}"}}
{{ if .search }}
---
{apiVersion: v1, kind: Namespace, metadata: {name: "search-{{ .ClusterName }}"}}
{{ end }}`,
      },
    ],
  },
};

const cluster = (name: string, values = {}) => ({
  apiVersion: "slipway.dev/v1",
  kind: "Cluster",
  metadata: { name, labels: { env: name } },
  spec: { template: { name: "shop", version: 1 }, values },
});

type Site = Parameters<Parameters<typeof test>[2]>[0]["site"];

async function call(site: Site, token: string, path: string, body?: object) {
  const response = await fetch(site.url + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const text = await response.text();
  expect(response.ok, text).toBe(true);
  return (text ? JSON.parse(text) : {}) as { id: string; token: string; epoch: number; number: number; plan: string };
}

async function plan(site: Site, token: string, then: string, ...documents: object[]) {
  const content = Buffer.from(JSON.stringify(documents)).toString("base64");
  return (await call(site, token, "/v1/plans", { then, files: [{ name: "fleet.json", content }] })).id;
}

/** Stands in for a cluster's agent, and returns a function that reports the newest release as healthy. */
async function agent(site: Site, name: string) {
  const { token } = await call(site, site.token, `/v1/clusters/${name}/tokens`, {});
  const report = async () => {
    const { epoch, number, plan } = await call(site, token, `/agent_api/v1/release?site=${name}`);
    await call(site, token, "/agent_api/v1/report", { release: { epoch, number, plan }, sync: "Synced", health: "Healthy" });
  };
  await report();
  return report;
}

test("a stale plan says why and is planned again, and a rejection has a reason and a name", async ({ page, site }) => {
  site.apply(template, cluster("dev"), cluster("prod"));
  await agent(site, "dev");
  await agent(site, "prod");
  const id = await plan(site, site.token, "propose", cluster("dev", { greeting: "hi" }), cluster("prod", { greeting: "hi" }));
  site.apply(cluster("dev", { greeting: "hey" }));
  site.apply(cluster("prod", { greeting: "hey" }));
  await site.open(`/plans/${id}`);
  await expect(page.getByRole("status").filter({ hasText: "This plan is stale" })).toContainText("it has changed since the plan was made");
  await expect(button(page, /^Start/)).toHaveCount(0);
  await look(page, "plan-stale");

  await button(page, "Plan again").click();
  await button(dialog(page), "Plan again").click();
  await expect(button(page, "Start")).toBeVisible();
  await expect(page.locator("dl").filter({ hasText: "canary" })).toContainText("canarydev");

  await button(page, "Reject").click();
  await field(dialog(page), "Why").fill("Ask the shop team first");
  await button(dialog(page), "Reject").click();
  await expect(page.getByText(/admin rejected it .*: Ask the shop team first/)).toBeVisible();
});

test("cancelling someone else's change takes a confirmation", async ({ page, site }) => {
  site.apply(template, cluster("dev"));
  const theirs = await plan(site, site.slipway("token", "create", "bea", "--role", "operator"), "start", cluster("dev", { search: false }));
  await site.open(`/plans/${await plan(site, site.token, "propose", cluster("dev", { greeting: "hi" }))}`);
  await button(page, "Start").click();
  await expect(dialog(page)).toContainText(`Plan ${theirs} of bea`);
  await look(page, "plan-replaces");
  expect(site.slipway("describe", "plan", theirs)).toContain("WaitingForApproval");
  await button(dialog(page), "Start").click();
  await expect.poll(() => site.slipway("describe", "plan", theirs)).toContain("Superseded");
});

test("opening a wave with destructive steps asks as approving a plan does", async ({ page, site }) => {
  const waves = [
    { name: "canary", selector: { matchLabels: { env: "dev" } } },
    { name: "prod", approval: "manual" },
  ];
  site.apply(template, cluster("dev"), cluster("prod"), { kind: "RolloutPolicy", metadata: { name: "default" }, spec: { waves } });
  const reportDev = await agent(site, "dev");
  await agent(site, "prod");
  const id = await plan(site, site.token, "start", cluster("dev", { search: false }), cluster("prod", { search: false }));
  site.slipway("approve", id);
  await reportDev();
  await site.open(`/plans/${id}`);
  await button(page, "Approve wave prod").click();
  await expect(dialog(page)).toContainText("search-prod");
  await expect(dialog(page)).not.toContainText("search-dev");
  await expect(button(dialog(page), "Approve")).toBeDisabled();
  await look(page, "wave-approve");
  await dialog(page).getByLabel("I have read the destructive steps").check();
  await button(dialog(page), "Approve").click();
  await expect(page.getByRole("group", { name: "Wave prod" })).toContainText("1 applying");
});

test("a freeze shows on every page, and holds a rollout until it is ended", async ({ page, site }) => {
  site.apply(template, cluster("dev"));
  await site.open("/policies");
  await button(page, "Freeze…").click();
  await field(dialog(page), "Why").fill("Year-end sales");
  await field(dialog(page), "Until").fill(new Date(Date.now() + 3 * 86_400_000).toISOString().slice(0, 16));
  await button(dialog(page), "Freeze").click();
  await expect(page.getByText("admin: Year-end sales")).toBeVisible();

  const id = await plan(site, site.token, "start", cluster("dev", { greeting: "hi" }));
  await site.open(`/plans/${id}`);
  await expect(page.getByText(/waits for the freeze/)).toBeVisible();
  await look(page, "freeze");
  await site.open("/policies");
  await button(page, "End the freeze").click();
  await button(dialog(page), "End the freeze").click();
  await expect.poll(() => site.slipway("describe", "plan", id)).toMatch(/State: +Released/);
});
