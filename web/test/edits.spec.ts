import { expect, type Page } from "@playwright/test";

import { button, dialog, field, look, type Site, test } from "./site";

const text = (key: string, title: string, more = {}): object => ({ key, title, type: "string", ...more });
const password = (key: string, title: string, more = {}): object => text(key, title, { format: "password", ...more });
const keys = password("keys", "Keys", { minItems: 1, maxItems: 5, span: 2 });

const template = (name: string, version: number, parameters: object[], migrations: object[] = []): object => ({
  kind: "Template",
  metadata: { name },
  spec: { version, parameters, migrations, groups: [{ name: "g", body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}" }] },
});

const cluster = (values: object, version = 1): object => ({
  kind: "Cluster",
  metadata: { name: "a" },
  spec: { template: { name: "edge", version }, values },
});

const catalog = (fields: object[], records: Record<string, object>): object => ({
  kind: "Catalog",
  metadata: { name: "machines" },
  spec: { fields, records: Object.entries(records).map(([name, values]) => ({ name, values })) },
});

const size = (key: string, title: string, ...choices: string[]): object => ({ key, title, enum: choices });

const versions = [
  template("edge", 1, [text("host", "Host"), password("pw", "Password"), size("size", "Size", "S", "Big", "Huge"), text("old", "Old")]),
  template(
    "edge",
    2,
    [text("domain", "Domain"), password("secret", "Secret"), size("tier", "Tier", "S", "Big", "Huge")],
    [{ from: 1, drop: ["old"], rename: { host: "domain", pw: "secret", size: "tier" } }],
  ),
  template(
    "edge",
    3,
    [text("fqdn", "FQDN"), password("secret", "Secret"), size("tier", "Tier", "Small", "Large"), text("old", "Old", { optional: true })],
    [{ from: 2, rename: { domain: "fqdn" }, map: { tier: { S: "Small", Big: "Large", Huge: "Large" } } }],
  ),
];
const first = cluster({ host: "stored", pw: "stored-password", size: "S", old: "stored" });

async function choose(page: Page, label: string, option: string): Promise<void> {
  await field(page, label).click();
  await page.getByRole("option", { name: option }).click();
}

async function save(page: Page): Promise<void> {
  await button(page, "Review the plan").click();
  await button(dialog(page), /^(Save|Create)$/).click();
  await expect(button(page, "Review the plan")).toBeHidden();
}

function storedValues(site: Site): object {
  return (JSON.parse(site.slipway("get", "cluster", "a", "-o", "json")) as { spec: { values: object } }).spec.values;
}

const revealed = (site: Site, key: string): string[] => site.slipway("cluster", "reveal", "a", key).match(/\w+-password/g) ?? [];
const browserStorage = (page: Page): Promise<string> => page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));

test("edits go up through a chain of migrations, and come back as they were typed", async ({ page, site }) => {
  site.apply(...versions, first);
  await site.open("/clusters/a/edit");
  await field(page, "Host").fill("typed");
  await field(page, "Password").fill("typed-password");
  await field(page, "Old").fill("dropped");
  await choose(page, "Size", "Huge");
  await field(page, "Template").selectOption("edge v3");
  await expect(field(page, "FQDN")).toHaveValue("typed");
  await expect(field(page, "Tier")).toHaveValue("Large");
  await expect(field(page, "Old")).toHaveValue("");
  await look(page, "edits-migrated");

  await field(page, "FQDN").fill("retyped");
  await field(page, "Template").selectOption("edge v1");
  await expect(field(page, "Host")).toHaveValue("retyped");
  await expect(field(page, "Size")).toHaveValue("Huge");
  await expect(field(page, "Old")).toHaveValue("dropped");

  await field(page, "Template").selectOption("edge v3");
  await button(page, "Discard changes").click();
  await expect(field(page, "Host")).toHaveValue("stored");
  await button(page, "Bring them back").click();
  await expect(field(page, "Secret")).toHaveValue("typed-password");
  expect(await browserStorage(page)).not.toContain("typed-password");
  await save(page);
  expect(storedValues(site)).toEqual({ fqdn: "retyped", secret: { keep: true }, tier: "Large" });
  expect(revealed(site, "secret")).toEqual(["typed-password"]);
});

test("edits and stored values go down to an older version", async ({ page, site }) => {
  site.apply(...versions, cluster({ fqdn: "stored", secret: "stored-password", tier: "Small", old: "kept" }, 3));
  await site.open("/clusters/a/edit");
  await field(page, "FQDN").fill("typed");
  await field(page, "Secret").fill("typed-password");
  await field(page, "Template").selectOption("edge v1");
  await expect(field(page, "Host")).toHaveValue("typed");
  await expect(field(page, "Size")).toHaveValue("S");
  await save(page);
  expect(revealed(site, "pw")).toEqual(["typed-password"]);
});

test("edits follow an upgrade that someone else makes", async ({ page, site }) => {
  site.apply(...versions, first);
  await site.open("/clusters/a/edit");
  await field(page, "Host").fill("typed");
  site.apply(cluster({ domain: "stored", secret: { keep: true }, tier: "Big" }, 2));
  await expect(field(page, "Domain")).toHaveValue("typed");
  await save(page);
  expect(storedValues(site)).toMatchObject({ domain: "typed", tier: "Big" });
});

for (const path of ["/clusters/a/edit", "/new/cluster?template=edge&version=1"]) {
  test(`edits outlast a visit to another template, at ${path}`, async ({ page, site }) => {
    site.apply(...versions, first, template("other", 1, [text("host", "Address"), text("pw", "Plain")]));
    await site.open(path);
    await field(page, "Host").fill("typed");
    await field(page, "Password").fill("typed-password");
    await field(page, "Template").selectOption("other v1");
    await expect(field(page, "Address")).toHaveValue(path.endsWith("edit") ? "typed" : "");
    await expect(field(page, "Plain")).toHaveValue("");
    await field(page, "Address").fill("elsewhere");
    await field(page, "Template").selectOption("edge v1");
    await expect(field(page, "Host")).toHaveValue("typed");
    await expect(field(page, "Password")).toHaveValue("typed-password");
    await field(page, "Template").selectOption("other v1");
    await expect(field(page, "Address")).toHaveValue("elsewhere");
    expect(await browserStorage(page)).not.toContain("typed-password");
  });
}

test("a reload names the passwords that it has dropped", async ({ page, site }) => {
  site.apply(...versions, first);
  await site.open("/clusters/a/edit");
  await field(page, "Host").fill("typed");
  await field(page, "Password").fill("typed-password");
  await field(page, "Old").fill("postgres://me:url-password@db");
  expect(await browserStorage(page)).not.toContain("-password");
  await page.reload();
  await expect(field(page, "Host")).toHaveValue("typed");
  await expect(page.getByText("Your unsaved changes are back")).toBeHidden();
  await expect(page.getByText("Type these again: Password, Old.")).toBeVisible();
  await look(page, "passwords-dropped");
  await field(page, "Password").fill("typed-password");
  await expect(page.getByText("Type these again: Old.")).toBeVisible();
});

test("stored passwords stay in their list when one is added, removed, moved or replaced", async ({ page, site }) => {
  site.apply(template("edge", 1, [keys]), cluster({ keys: ["a-password", "b-password", "c-password"] }));
  await site.open("/clusters/a/edit");
  await button(page, "Add to Keys").click();
  await page.keyboard.type("d-password");
  await look(page, "password-list");
  expect(await browserStorage(page)).not.toContain("-password");
  await save(page);
  expect(revealed(site, "keys")).toEqual(["a-password", "b-password", "c-password", "d-password"]);

  await site.open("/clusters/a/edit");
  await button(page, "Remove item 1 of Keys").click();
  await button(page, "Move item 3 of Keys up").click();
  await page.reload();
  await field(page, "Keys, item 2").fill("x");
  await field(page, "Keys, item 2").clear();
  await field(page, "Keys, item 1").fill("e-password");
  await save(page);
  expect(revealed(site, "keys")).toEqual(["e-password", "d-password", "c-password"]);
});

test("an edit of a password list keeps what someone else has done to it", async ({ page, site }) => {
  site.apply(template("edge", 1, [keys]), cluster({ keys: ["a-password", "b-password", "c-password"] }));
  await site.open("/clusters/a/edit");
  await button(page, "Remove item 2 of Keys").click();
  site.apply(cluster({ keys: ["b-password", "c-password", "d-password", "e-password"] }));
  await page.reload();
  await expect(field(page, "Keys, item 3")).toBeVisible();
  await save(page);
  expect(revealed(site, "keys")).toEqual(["c-password", "d-password", "e-password"]);
});

test("stored passwords outlast an edit that a condition hides", async ({ page, site }) => {
  const when = { tls: true };
  const parameters = [{ key: "tls", title: "TLS", type: "boolean" }, { ...keys, when }, password("pw", "Password", { when })];
  site.apply(template("edge", 1, parameters), cluster({ tls: true, keys: ["a-password"], pw: "b-password" }));
  await site.open("/clusters/a/edit");
  await button(page, "Add to Keys").click();
  await field(page, "Password").fill("typed-password");
  await choose(page, "TLS", "No");
  await save(page);
  expect(storedValues(site)).toEqual({ tls: false, keys: { keep: true }, pw: { keep: true } });
});

test("a record's stored passwords stay in their list", async ({ page, site }) => {
  // The plan refuses a change to this template's output, unless the list is as expected.
  const body = `{{ if not (has (join "," .m.keys) (list "a,b,c" "a,b,c,d" "c,b,d")) }}{{ fail "wrong list" }}{{ end }}`;
  const groups = [{ name: "g", body: `${body}{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}` }];
  const spec = { version: 1, parameters: [{ key: "m", catalog: "machines" }], groups };
  site.apply(catalog([keys], { m1: { keys: ["a", "b", "c"] } }), { ...template("edge", 1, []), spec }, cluster({ m: "m1" }));
  await site.open("/catalogs/machines/record?record=m1");
  await button(page, "Add to Keys").click();
  await page.keyboard.type("d");
  await save(page);
  await site.open("/catalogs/machines/record?record=m1");
  await expect(field(page, "Keys, item 4")).toBeVisible();
  await button(page, "Remove item 1 of Keys").click();
  await button(page, "Move item 2 of Keys up").click();
  await save(page);
});

test("a machine that is added to an autoselected list evicts none", async ({ page, site }) => {
  const hosts = { key: "hosts", title: "Machines", catalog: "machines", autoselect: true, minItems: 2, maxItems: 4, span: 2 };
  const records = Object.fromEntries(["m1", "m2", "m3", "m4"].map((name) => [name, { ip: name }]));
  site.apply(catalog([text("ip", "Address")], records), template("edge", 1, [hosts]), cluster({}));
  await site.open("/clusters/a/edit");
  await choose(page, "Machines", "m4");
  await page.keyboard.press("Escape");
  await look(page, "autoselect-added");
  await save(page);
  expect(storedValues(site)).toEqual({ hosts: ["m1", "m2", "m4"] });
});

const fixed = { immutable: true, optional: true };
const immutables = [
  text("other", "Other", { optional: true }),
  text("id", "ID", fixed),
  password("pw", "Password", fixed),
  text("note", "Note", { optional: true }),
];

for (const [path, holding] of [
  ["/clusters/a/edit", cluster],
  ["/catalogs/machines/record?record=m1", (m1: object) => catalog(immutables, { m1 })],
] as const) {
  test(`an immutable field that someone else has filled is set back alone, at ${path}`, async ({ page, site }) => {
    site.apply(template("edge", 1, immutables), holding({}));
    await site.open(path);
    await field(page, "ID").fill("mine");
    await field(page, "Password").fill("my-password");
    await field(page, "Note").fill("my note");
    site.apply(holding({ id: "theirs", pw: "their-password", other: "theirs" }));
    await expect(field(page, "Other")).toHaveValue("theirs");
    await expect(button(page, "Use the stored value of ID")).toBeVisible();
    await look(page, "immutable-conflict");
    await button(page, "Use the stored value of ID").click();
    await button(page, "Use the stored value of Password").click();
    await expect(field(page, "ID")).toHaveValue("theirs");
    await save(page);
    await site.open(path);
    await expect(field(page, "Note")).toHaveValue("my note");
  });
}

test("a form says when its values could not be checked, and stays editable", async ({ page, site }) => {
  site.apply(...versions, first);
  await site.open("/clusters/a/edit");
  await field(page, "Host").fill("");
  await field(page, "Host").blur();
  await expect(field(page, "Host")).toHaveAccessibleDescription(/required/);
  await page.route("**/v1/previews/*", (route) => route.fulfill({ status: 422, json: { detail: "it took too long" } }));
  await field(page, "Host").fill("typed");
  await expect(page.getByRole("alert").filter({ hasText: "The preview failed" })).toContainText("It took too long");
  await expect(field(page, "Host")).not.toHaveAccessibleDescription(/required/);
  await page.unrouteAll();
  await button(page, "Try again").click();
  await expect(page.getByText("The preview failed")).toBeHidden();
  await expect(field(page, "Host")).toHaveValue("typed");
});
