import { expect, type Page } from "@playwright/test";

import { Repository } from "./gitea";
import { button, dialog, link, look, type Site, tab, test, write } from "./site";

const template = `apiVersion: slipway.dev/v1
kind: Template
metadata: {name: edge}
spec:
  version: 1
  parameters:
    - {key: greeting, type: string}
  groups:
    - name: settings
      body: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings, namespace: default}
        data:
          greeting: {{ .greeting }}
`;

const cluster = (name: string, values: string) => `apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: ${name}}
spec:
  template: {name: edge, version: 1}
  values: {${values}}
`;

const yamlOf = (kind: string, name: string, spec: string) =>
  `apiVersion: slipway.dev/v1\nkind: ${kind}\nmetadata: {name: ${name}}\nspec: {${spec}}\n`;

const files = {
  "fleet/edge.yaml": template,
  "fleet/clusters/oslo.yaml": cluster("oslo", "greeting: hello"),
  "fleet/racks.yaml": yamlOf("Catalog", "racks", "fields: [{key: row, type: string}]"),
  "fleet/prod.yaml": yamlOf("ClusterProfile", "prod", "time_zone: Europe/Oslo"),
};

/** It is polled too seldom for any test to see that, so only Sync now brings a later commit. */
function follow(site: Site, repository: Repository, more: object = {}) {
  const spec = { url: `${repository.url}.git`, path: "fleet", interval: "1h", roles: ["author"], password: repository.token, ...more };
  site.apply({ kind: "GitSource", metadata: { name: "fleet" }, spec });
}

async function sync(page: Page) {
  await button(page, "Sync now").press("Enter");
  await expect(page.getByText("Checked just now")).toBeVisible();
}

const card = (page: Page, name: string) => page.locator("section").filter({ has: page.getByRole("heading", { name, exact: true }) });

test("a Git source is created, synced and deleted, and its commits and files are linked from all that it manages", async ({
  page,
  site,
}) => {
  const repository = await Repository.create();
  const subject = "Add <img src=x> [oslo](https://example.org)";
  const sha = await repository.commit(`${subject}\n\nIt is the first shop.`, files);
  const short = sha.slice(0, 12);
  await site.open("/sources");
  await expect(page.getByText("No sources yet")).toBeVisible();
  await look(page, "sources-none");
  await link(page, "New source").click();
  await write(page, (text) =>
    text
      .replace(/https:\S+/, `${repository.url}.git`)
      .replace("# path", "interval: 1h\n  path")
      .replace("# password: TOKEN", `password: ${repository.token}`)
      .replace("# forge: {type: github}", "forge: {type: gitea}")
      .replace("# webhookSecret: SECRET", "webhookSecret: what-the-forge-signs-with"),
  );
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain(repository.token);
  await look(page, "source-editor");
  await button(page, "Review the plan").click();
  await expect(dialog(page)).toContainText("Save source");
  await expect(dialog(page)).not.toContainText(repository.token);
  await button(dialog(page), "Save").click();

  await sync(page);
  await expect(page.getByText("The newest commit is applied.")).toBeVisible();
  await expect(link(card(page, "Commits"), short)).toHaveAttribute("href", `${repository.url}/commit/${sha}`);
  await expect(card(page, "Commits")).toContainText(subject);
  await expect(page.getByRole("group", { name: "The webhook's URL" })).toContainText(site.url);
  const fileURL = (await link(page, "fleet/clusters/oslo.yaml").getAttribute("href"))!;
  expect(await (await page.request.get(fileURL)).text()).toContain("greeting");
  await look(page, "source");

  await card(page, "Commits").locator("a[href*='/plans/']").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(subject);
  await expect(page.getByRole("main")).toContainText(`${short} by ${repository.owner}`);
  await expect(page.getByText("It is the first shop.")).toBeVisible();
  await look(page, "plan-commit");
  for (const section of ["Plans", "Audit log", "Sources"]) {
    await link(page.getByRole("navigation"), section).click();
    const row = page.getByRole("table", { name: section }).getByRole("row").filter({ hasText: short }).first();
    await expect(row).toContainText(`by ${repository.owner}`);
    await expect(row).toContainText(subject);
    await look(page, `commit-in-${section.toLowerCase().replace(" ", "-")}`);
  }

  for (const [path, file] of Object.entries({
    "/templates/edge": "fleet/edge.yaml",
    "/edit/template?name=edge": "fleet/edge.yaml",
    "/catalogs/racks": "fleet/racks.yaml",
    "/profiles": "fleet/prod.yaml",
    "/edit/profile?name=prod": "fleet/prod.yaml",
    "/clusters/oslo/edit": "fleet/clusters/oslo.yaml",
    "/clusters/oslo": "fleet/clusters/oslo.yaml",
  })) {
    await page.goto(`${site.url}/console/default${path}`);
    await expect(link(page, file), path).toHaveAttribute("href", new RegExp(`^${repository.url}/.*/${file}$`));
    await expect(link(page, "fleet"), path).toHaveAttribute("href", "/console/default/sources/fleet");
    if (/oslo|catalogs/.test(path)) await look(page, `managed${path.replaceAll("/", "-")}`);
  }
  await tab(page, "History").click();
  await expect(page.getByRole("tabpanel")).toContainText(`${short} by ${repository.owner}`);
  await look(page, "history-commit");

  await site.open("/sources/fleet");
  await link(page, "Edit").click();
  await expect(page.locator(".cm-content")).toContainText("keep: true");
  await write(page, (text) => text.replace("1h", "2h"));
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await expect(card(page, "Settings")).toContainText("every 2h");

  await button(page, "Delete").click();
  await button(dialog(page), "Delete").click();
  await expect(page.getByText("No sources yet")).toBeVisible();
  expect(site.slipway("get", "clusters")).toContain("oslo");
});

test("a Git source tells why a commit is not applied, and which plan waits", async ({ page, site }) => {
  const repository = await Repository.create();
  const good = await repository.commit("Add two shops", { ...files, "fleet/clusters/bergen.yaml": cluster("bergen", "greeting: hi") });
  follow(site, repository, { prune: true, roles: ["author", "policy"] });
  await site.open("/sources/fleet");
  await sync(page);

  const broken = await repository.commit("Change the greeting", { "fleet/clusters/oslo.yaml": cluster("oslo", "greting: hei") });
  await sync(page);
  await expect(page.getByRole("alert").filter({ hasText: "greting" })).toContainText("fleet/clusters/oslo.yaml, line 6");
  await expect(card(page, "Commits")).toContainText(new RegExp(`Newest${broken.slice(0, 12)}.*Applied${good.slice(0, 12)}.*Add two shops`));
  await look(page, "source-failed");

  await repository.commit("Close a shop", {
    "fleet/clusters/oslo.yaml": cluster("oslo", "greeting: hello"),
    "fleet/clusters/bergen.yaml": "",
  });
  await sync(page);
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expect(card(page, "Commits")).toContainText("Waiting for approval");
  await look(page, "source-waiting");
  await card(page, "Commits").locator("a[href*='/plans/']").click();
  await button(page, "Approve").click();
  await button(dialog(page), "Approve").click();
  await link(page, "fleet").click();
  await expect(page.getByText("The newest commit is applied.")).toBeVisible();
  await expect(link(page, "bergen")).toHaveCount(0);

  site.slipway("apply", "--yes", "-f", site.file("oslo.yaml", cluster("oslo", "greeting: edited")));
  await expect(page.getByRole("row", { name: /oslo/ })).toContainText("Edited elsewhere");
  await repository.commit("Greet again", { "fleet/clusters/oslo.yaml": cluster("oslo", "greeting: again") });
  await sync(page);
  await button(page, "Overwrite…").click();
  await look(page, "source-overwrite");
  await button(dialog(page), "Overwrite").click();
  await expect(page.getByText("Edited elsewhere")).toHaveCount(0);
  expect(site.slipway("get", "cluster", "oslo", "-o", "yaml")).toContain("greeting: again");

  await repository.commit("Add DNS", {
    "fleet/dns.yaml": `${yamlOf("Template", "dns", "version: 1")}---\n${yamlOf("Addon", "dns", "template: {name: dns, version: 1}, selector: {}")}`,
    "fleet/slow.yaml": yamlOf("RolloutPolicy", "slow", ""),
  });
  await sync(page);
  await link(page.getByRole("row", { name: /^Add-on/ }), "dns").click();
  await button(page, /^dns in /)
    .first()
    .click();
  await expect(link(dialog(page), "fleet/dns.yaml")).toBeVisible();
  await page.keyboard.press("Escape");
  await link(page, "Rollout policies").click();
  await expect(link(page, "fleet/slow.yaml")).toBeVisible();
});

test("a Git source's pull requests show their plans, and a fork's is planned only on request", async ({ page, site }) => {
  const repository = await Repository.create();
  await repository.commit("Add a shop", files);
  follow(site, repository, { forge: { type: "gitea" } });
  await site.open("/sources/fleet");
  await sync(page);
  await repository.commit("Greet", { "fleet/clusters/oslo.yaml": cluster("oslo", "greeting: hei") }, "greet");
  await repository.openPullRequest("greet", "Greet in <b>Norwegian</b>");
  const fork = await repository.fork();
  const head = await fork.commit("Greet", { "fleet/clusters/oslo.yaml": cluster("oslo", "greeting: moin") }, "german");
  await fork.openPullRequest("german", "Greet in German", repository);
  await sync(page);
  await expect(page.getByRole("row", { name: /German/ })).toContainText("Not planned");
  await look(page, "source-pulls");

  await link(page, "Greet in <b>Norwegian</b>").click();
  await expect(page.getByRole("main")).toContainText('+ "hei"');
  await expect(button(page, /Start|Approve|Open in full/)).toHaveCount(0);
  await look(page, "pull");

  await page.goBack();
  await link(page, "Greet in German").click();
  await button(page, "Plan it…").press("Enter");
  await expect(dialog(page)).toContainText(head.slice(0, 12));
  await look(page, "pull-fork");
  await button(dialog(page), "Plan it").press("Enter");
  await expect(page.getByRole("main")).toContainText('+ "moin"');
  await look(page, "pull-fork-planned");

  await button(page, "Sign out").click();
  await expect(button(page, "Sign out")).toHaveCount(0);
  await site.open("/sources/fleet", site.slipway("token", "create", "reader", "--role", "viewer"));
  await expect(link(page, "View")).toBeVisible();
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(0);
});
