import { expect } from "@playwright/test";

import { button, dialog, field, link, look, tab, test, write } from "./site";

const template = (version: number) => ({ kind: "Template", metadata: { name: "edge" }, spec: { version } });

const fleet = Array.from({ length: 600 }, (_, n) => ({
  kind: "Cluster",
  metadata: { name: `shop-${String(n).padStart(3, "0")}`, labels: { env: n % 10 ? "prod" : "dev" } },
  spec: { template: { name: "edge", version: 1 + (n % 2) } },
}));

test("the fleet is searched by its URL, follows changes, and loads little", async ({ page, site }) => {
  site.apply(template(1), template(2), ...fleet);
  await site.open("/");
  await expect(page.getByRole("img", { name: "edge v2: 300 no agent" })).toBeVisible();
  const sizes = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[]).map((entry) => entry.transferSize),
  );
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(400_000);
  expect(Math.max(...sizes)).toBeGreaterThan(100_000);
  expect(await page.getByRole("row").count()).toBeLessThan(60);
  expect(page.url()).not.toContain("#");

  await field(page, "Search").pressSequentially("01");
  await field(page, "Label selector").fill("env in (");
  await expect(page.getByText(/Invalid selector/)).toBeVisible();
  await field(page, "Label selector").fill("env=dev");
  await field(page, "Group the tiles").selectOption("env");
  await expect(page).toHaveURL(/selector=env%3Ddev/);
  await page.reload();
  await expect(page.getByRole("table").getByRole("link")).toHaveText(["shop-010"]);
  site.slipway("cluster", "pause", "shop-010");
  await page.getByRole("img", { name: "env=dev: 1 paused" }).click({ position: { x: 5, y: 5 } });
  await button(page, "Delete").click();
  await field(page, "Type shop-010 to confirm").fill("shop-010");
  await look(page, "cluster-delete");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "599 clusters" })).toBeVisible();
  await field(page, "Search").fill("nothing");
  await expect(page.getByText("No cluster matches")).toBeVisible();
  await look(page, "fleet-none");
});

test("a viewer is offered nothing that would be refused, and every screen has its other states", async ({ page, site, context }) => {
  site.apply(template(1), fleet[0]!);
  await site.open("/access");
  await button(page, "Give a role").click();
  await field(page, "Named").fill("ada@example.org");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("row", { name: /ada/ })).toContainText("viewer");
  await look(page, "members");
  await tab(page, "Tokens").click();
  await button(page, "Make a token").click();
  await field(page, "Name").fill("reader");
  await look(page, "token-new");
  await button(dialog(page), "Make a token").click();
  const token = await page.getByRole("group", { name: "The new token" }).innerText();
  await look(page, "tokens");
  await button(page, "Sign out").click();
  await expect(field(page, "Token")).toBeVisible();
  expect(await context.cookies()).toEqual([]);

  await site.open("/clusters/shop-000", token);
  await expect(page.getByText("waits for its agent")).toBeVisible();
  await expect(page.locator("main").getByRole("button").or(link(page, "Edit"))).toHaveText(["Copy"]);
  for (const path of ["/audit", "/access", "/new/cluster", "/clusters/shop-000/edit", "/edit/template", "/edit/catalog", "/edit/policy"]) {
    await page.goto(`${site.url}/console/default${path}`);
    await expect(page.getByText("You do not have access to this"), path).toBeVisible();
  }
  await look(page, "forbidden");
  for (const path of ["/clusters/none", "/plans/none", "/catalogs/none", "/templates/none", "/none"]) {
    await page.goto(`${site.url}/console/default${path}`);
    await expect(page.getByRole("heading", { name: /Not found|no such page/ }), path).toBeVisible();
  }

  let answer = () => {};
  const held = new Promise<void>((resolve) => (answer = resolve));
  await page.route("**/v1/catalogs", (route) => held.then(() => route.fulfill({ status: 502, body: "a proxy's page" })));
  await link(page, "Catalogs").click();
  await expect(page.getByRole("status", { name: "Loading" })).toBeVisible();
  answer();
  await expect(page.getByText("The server answers 502")).toBeVisible();
  await look(page, "error");
  await page.unrouteAll();
  await button(page, "Try again").click();
  await expect(page.getByText("No catalogs yet")).toBeVisible();
});

test("a profile shows why it is not ready, and a task its log", async ({ page, site }) => {
  await site.open("/edit/profile");
  const secret =
    "---\n{apiVersion: v1, kind: Secret, metadata: {name: policies, labels: {slipway.dev/manifest: ''}}, stringData: {a: 'kind: Half'}}\n";
  await write(page, (text) => text.replace("Europe/Oslo", "Europe/Olso\n  customManifests: [{clientManifestsSelector: {}}]") + secret);
  await button(page, "Review the plan").click();
  await expect(dialog(page)).toContainText("line 6");
  await page.keyboard.press("Escape");
  await expect(page.locator(".cm-lintRange-error").first()).toContainText("time_zone");
  await look(page, "profile-editor");
  await write(page, (text) => text.replace("Olso", "Oslo"));
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await expect(page.getByText(/No cluster can choose it: .*needs an apiVersion/)).toBeVisible();
  await look(page, "profiles");

  // Nothing listens on port 1.
  const body =
    "{apiVersion: dhctl.deckhouse.io/v1, kind: SSHConfig, sshUser: u, sshPort: 1, sudoPassword: hunter2}\n---\n{apiVersion: dhctl.deckhouse.io/v1, kind: SSHHost, host: 127.0.0.1}";
  site.apply({ ...template(1), spec: { version: 1, infrastructure: { driver: "kubeadm", sections: [{ name: "ssh", body }] } } }, fleet[0]!);
  await site.open("/clusters/shop-000?tab=tasks");
  await expect(page.getByRole("log")).toContainText("check the hosts");
  await button(page, "Retry").click();
  await button(dialog(page), "Retry").click();
  await expect(page.getByRole("heading", { name: "Task 2: install" })).toBeVisible();
  await expect(page.getByRole("alert").last()).toContainText("connection refused");
  await look(page, "cluster-tasks");
});

test("what comes from Kubernetes is read-only, and says where it comes from", async ({ page, site, request }) => {
  const documents = [
    template(1),
    fleet[0]!,
    { kind: "Catalog", metadata: { name: "racks" }, spec: { fields: [{ key: "row", type: "string" }] } },
    { kind: "ClusterProfile", metadata: { name: "prod" }, spec: {} },
    { kind: "RolloutPolicy", metadata: { name: "slow" }, spec: {} },
  ];
  const kinds = ["template", "cluster", "catalog", "profile", "policy"];
  const resources = Object.fromEntries(
    documents.map(({ kind, metadata: { name } }, n) => [`${kinds[n]} ${name}`, { name: `${kind} fleet/${name}`, edition: "1" }]),
  );
  const send = async (change: object) => {
    const headers = { Authorization: `Bearer ${site.token}` };
    const reply = await request.post(`${site.url}/v1/plans`, { headers, data: { source: "hub", then: "start", resources, ...change } });
    return ((await reply.json()) as { id: string }).id;
  };
  await send({ documents: documents.map((document) => ({ content: { apiVersion: "slipway.dev/v1", ...document } })) });

  for (const [path, origin] of Object.entries({
    "/templates/edge": "Template fleet/edge",
    "/edit/template?name=edge": "Template fleet/edge",
    "/catalogs/racks": "Catalog fleet/racks",
    "/edit/profile?name=prod": "ClusterProfile fleet/prod",
    "/policies": "RolloutPolicy fleet/slow",
    "/clusters/shop-000/edit": "Cluster fleet/shop-000",
    "/clusters/shop-000": "Cluster fleet/shop-000",
  })) {
    await site.open(path);
    await expect(page.getByText(`It comes from ${origin}, by the source hub.`)).toBeVisible();
    await expect(link(page, /^(Edit.*|New version)$/).or(button(page, /^(Delete|Archive.*|Review.*)$/))).toHaveCount(0);
  }
  await look(page, "cluster-read-only");

  await site.open(`/plans/${await send({ destroy: ["shop-000"] })}`);
  await expect(page.getByText("This plan is destructive in 1 cluster")).toBeVisible();
  await look(page, "plan-destroys");
});
