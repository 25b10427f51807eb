import { expect } from "@playwright/test";

import { button, dialog, field, link, look, paste, tab, test } from "./site";

const hostile = `<img src=x onerror=alert(1)><script>alert(2)</script>`;

const catalog = {
  kind: "Catalog",
  metadata: { name: "machines" },
  spec: {
    title: hostile,
    fields: [
      { key: "ip", type: "string", title: "Address", unique: true },
      { key: "site", enum: ["oslo", "rome"], title: "Site" },
    ],
    records: Array.from({ length: 300 }, (_, n) => ({ name: `vm-${n}`, values: { ip: `host-${n}`, site: n % 2 ? "rome" : "oslo" } })),
  },
};

const parameters = [
  { header: "Place" },
  { key: "site", title: "Site", enum: ["oslo", "rome"], immutable: true },
  {
    key: "hosts",
    title: "Machines",
    catalog: "machines",
    where: { site: "{{ .site }}" },
    minItems: 2,
    maxItems: 3,
    autoselect: true,
    span: 3,
  },
  { header: "Service" },
  {
    key: "size",
    title: "Size",
    select: [
      { text: "Small", value: { n: 1 } },
      { text: "Large", value: { n: 3 } },
    ],
    default: "Small",
  },
  { key: "account", title: "Account", type: "number", min: 1 },
  { key: "tls", title: "TLS", type: "boolean", default: false },
  { key: "key", title: "Key", type: "string", format: "password", when: { tls: true } },
  {
    key: "note",
    title: "Note",
    type: "string",
    optional: true,
    span: 2,
    description: `**Bold**, a [link](https://example.org), a [trap](javascript:alert(3)), ![](https://example.org/a.png) ${hostile}`,
  },
  { key: "ranges", title: "Ranges", type: "string", format: "cidr", minItems: 0, maxItems: 2, span: 2 },
];

const template = (version: number, more = {}) => ({
  kind: "Template",
  metadata: { name: "edge" },
  spec: {
    version,
    parameters,
    groups: [{ name: "g", body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: '{{ .account }}'}}" }],
    ...more,
  },
});

const cluster = (values: object, name = "a") => ({
  kind: "Cluster",
  metadata: { name },
  spec: { template: { name: "edge", version: 1 }, values: { site: "oslo", account: 1, ...values } },
});

test("every kind of field is filled in, kept exactly, and locked where it must be", async ({ page, site }) => {
  site.apply(catalog, template(1));
  await site.open("/new/cluster?template=edge");
  const choose = async (label: string, option: string) => {
    await field(page, label).click();
    await page.getByRole("option", { name: option }).click();
  };
  await expect(link(page, "link")).toHaveAttribute("href", "https://example.org");
  await expect(page.locator("main").locator("img, script, a[href^=javascript]")).toHaveCount(0);
  await button(page, "Review the plan").click();
  await expect(field(page, "Name")).toBeFocused();
  await expect(field(page, "Site")).toHaveAccessibleDescription(/Site is required/);
  await look(page, "cluster-form-errors");

  await field(page, "Name").fill("a");
  await field(page, "Title").fill(hostile);
  await choose("Site", "rome");
  await field(page, "Machines").click();
  await page.keyboard.type("host-299");
  await page.getByRole("option", { name: /vm-299/ }).click();
  await page.keyboard.press("Escape");
  await expect(page.getByText("vm-1 host-1, rome (chosen for you)")).toBeVisible();
  await field(page, "Account").fill("0");
  await expect(field(page, "Account")).toHaveAccessibleDescription(/minimum/);
  await field(page, "Account").fill("9007199254740993");
  await expect(field(page, "Key")).toBeHidden();
  await choose("TLS", "Yes");
  await paste(field(page, "Key"), "first marker\r\nsecond\r\n");
  await field(page, "Note").fill("1.30");
  await button(page, "Add to Ranges").click();
  await field(page, "Ranges, item 1").fill("10.0.0.0/8");
  await look(page, "cluster-form");
  expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).toMatch(/^(?!.*marker).*9007199254740993/);
  await button(page, "Review the plan").click();
  await button(dialog(page), "Create").click();
  await expect(link(page, "Edit")).toBeVisible();
  await expect(page.getByText(hostile)).toBeVisible();

  await link(page, "Edit").click();
  await expect(field(page, "Site")).toHaveAttribute("readonly");
  await choose("Size", "Large");
  await field(page, "Key").fill("x");
  await field(page, "Key").clear();
  await look(page, "cluster-edit");
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("heading", { level: 1 })).not.toHaveText("Edit a");
  expect(site.slipway("get", "cluster", "a", "-o", "json").replace(/\s/g, "")).toContain(
    `"values":{"account":9007199254740993,"hosts":["vm-299"],"key":{"keep":true},"note":"1.30","ranges":["10.0.0.0/8"],"site":"rome","size":"Large","tls":true}`,
  );
  expect(site.slipway("cluster", "reveal", "a", "key")).toBe("first marker\nsecond");
});

test("unsaved work outlasts a navigation, a reload, an outage, the end of the session and a conflict", async ({ page, site, context }) => {
  site.apply(catalog, template(1), cluster({}));
  await site.open("/clusters/a/edit");
  await field(page, "Account").fill("7");
  await link(page, "Templates").click();
  await expect(page.getByRole("table")).toBeVisible();
  await page.goBack();
  await page.reload();
  await expect(field(page, "Account")).toHaveValue("7");
  await expect(page.getByText("Your unsaved changes are back.")).toBeVisible();

  await site.stop();
  await expect(page.getByText("Reconnecting…")).toBeVisible();
  await button(page, "Review the plan").click();
  await expect(page.getByText("The server cannot be reached.")).toBeVisible();
  await site.start();
  await expect(page.getByText("Reconnecting…")).toBeHidden();

  await context.clearCookies();
  await button(page, "Review the plan").click();
  await expect(dialog(page)).toContainText("Your session has ended");
  await look(page, "session-ended");
  await field(page, "Token").fill(site.token);
  await button(page, "Sign in").click();

  await button(page, "Review the plan").click();
  await expect(button(dialog(page), "Save")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect.poll(() => site.slipway("get", "plans")).toMatch(/^(?![^]*Proposed)[^]*Discarded/);
  await expect(button(page, "Review the plan")).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(button(dialog(page), "Save")).toBeVisible();
  await page.route("**/v1/clusters/a", (route) => route.abort()); // So the page does not hear of this in time.
  site.apply(cluster({ note: "theirs" }));
  await button(dialog(page), "Save").click();
  await expect(dialog(page)).toContainText("Something has changed meanwhile");
  await look(page, "conflict");
  await page.unrouteAll();
  await button(dialog(page), "Plan again").click();
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("heading", { level: 1 })).not.toHaveText("Edit a");
  expect(JSON.parse(site.slipway("get", "cluster", "a", "-o", "json"))).toMatchObject({ spec: { values: { account: 7, note: "theirs" } } });
});

test("a cluster that an upgrade blocks moves through its form, with its values migrated", async ({ page, site }) => {
  const renamed = [
    ...parameters.map((entry) => (entry.key === "note" ? { ...entry, key: "remark" } : entry)).filter(({ key }) => key !== "key"),
    { key: "owner", title: "Owner", type: "string", when: { site: "oslo" } },
  ];
  const two = template(2, { parameters: renamed, migrations: [{ from: 1, rename: { note: "remark" } }] });
  site.apply(catalog, template(1), two, cluster({ note: "mine", tls: true, key: "k" }), cluster({ site: "rome" }, "b"));
  await site.open("/templates/edge");
  await button(page, "Move 2 clusters here…").click();
  await expect(dialog(page)).toContainText(/Blocked: 1 cluster.*owner is required/);
  await look(page, "blocked");
  await page.getByLabel("Go ahead without the blocked clusters").click();
  await button(dialog(page), "Start the upgrade").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Upgrade b");

  await page.goto(`${site.url}/console/default/clusters/a/edit`);
  await field(page, "Template").selectOption("edge v2");
  await field(page, "Owner").fill("shop");
  await link(page, "a").click();
  await link(page, "Edit").click();
  await expect(field(page, "Owner")).toHaveValue("shop");
  await expect(field(page, "Note")).toHaveValue("mine");
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("heading", { level: 1 })).not.toHaveText("Edit a");
  expect(JSON.parse(site.slipway("get", "cluster", "a", "-o", "json"))).toMatchObject({
    spec: { template: { version: 2 }, values: { remark: "mine", owner: "shop" } },
  });
});

test("records are added, archived and restored; a template is withdrawn, exported and imported", async ({ page, site }) => {
  site.apply(catalog, template(1), cluster({}));
  await site.open("/catalogs/machines");
  await expect(page.getByRole("row", { name: /^vm-0 / }).getByRole("link", { name: "a", exact: true })).toBeVisible();
  await look(page, "catalog");
  await link(page, "New record").click();
  await field(page, "Name").fill("spare");
  await field(page, "Address").fill("host-1");
  await field(page, "Site").press("ArrowDown");
  await page.getByRole("option", { name: "oslo" }).click();
  await button(page, "Review the plan").click();
  await expect(dialog(page)).toContainText("must be unique");
  await page.keyboard.press("Escape");
  await expect(field(page, "Address")).toHaveAccessibleDescription(/Address must be unique, but record vm-1 has/);
  await look(page, "record");
  await field(page, "Address").fill("host-x");
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await field(page, "Search").fill("host-x");
  for (const verb of ["Archive", "Restore"]) {
    await button(page, `${verb} spare`).click();
    await button(dialog(page), verb).click();
    await expect(link(page, "spare")).toHaveCount(verb === "Archive" ? 0 : 1);
  }

  await site.open("/templates/edge");
  await button(page, "Withdraw").click();
  await button(dialog(page), "Withdraw").click();
  await expect(page.getByText("Withdrawn")).toBeVisible();
  const [exported] = await Promise.all([page.waitForEvent("download"), button(page, "Export").click()]);
  await link(page, "Access").click();
  await tab(page, "Workspaces").click();
  await button(page, "New workspace").click();
  await field(page, "Name").fill("other");
  await button(dialog(page), "Save").click();
  await expect(link(page, "other")).toBeVisible();
  await look(page, "workspaces");
  await field(page, "Workspace").selectOption("other");
  await page.waitForURL(/other/);
  await link(page, "Templates").click();
  await page.getByLabel("An exported template").setInputFiles(await exported.path());
  await button(dialog(page), "Import").click();
  await link(page, "edge").click();
  await expect(page.getByRole("row", { name: /v1/ })).toContainText("Withdrawnnone");
});

test("a password's reference to Vault is shown, kept and entered", async ({ page, site }) => {
  await site.useVault({ "secret/data/shop/a": "first marker", "secret/data/shop/b": "second marker" });
  await site.open("/access?tab=workspaces");
  await button(page, "Edit").click();
  await field(dialog(page), "Allowed paths in Vault").fill("secret/data/shop");
  await button(dialog(page), "Save").click();
  await expect.poll(() => site.slipway("get", "vault")).toContain("Allowed paths: secret/data/shop");

  const tokens = { key: "tokens", title: "Tokens", type: "string", format: "password", minItems: 1, maxItems: 3 };
  const first = { fromVault: "secret/data/shop/a#token" };
  site.apply(catalog, template(1, { parameters: [...parameters, tokens] }), cluster({ tls: true, key: "typed", tokens: ["typed", first] }));
  const save = async () => {
    await button(page, "Review the plan").click();
    await button(dialog(page), "Save").click();
    await expect(page.getByRole("heading", { level: 1 })).not.toHaveText("Edit a");
  };
  await site.open("/clusters/a/edit");
  await expect(field(page, "Tokens, item 2")).toHaveValue(first.fromVault);
  await button(page, "From Vault").first().click();
  await field(page, "Key").fill("secret/data/shop/b#token");
  await look(page, "cluster-form-vault");
  await save();

  await site.open("/clusters/a/edit");
  await expect(field(page, "Key")).toHaveValue("secret/data/shop/b#token");
  await button(page, "Move item 2 of Tokens up").click();
  await save();
  expect(site.slipway("cluster", "reveal", "a", "key")).toBe("second marker");
  expect(site.slipway("get", "cluster", "a", "-o", "json").replace(/\s/g, "")).toContain(
    `"tokens":[${JSON.stringify(first)},{"keep":true}]`,
  );

  await site.open("/access?tab=vault");
  await expect(page.getByRole("row", { name: /shop\/b#token/ })).toContainText("Current");
  await look(page, "vault");
});
