import { expect, type Locator, type Page } from "@playwright/test";

import { button, dialog, field, look, tab, test, write } from "./site";

const template = (version: number, parameters: object[], data = "one", comment = ""): object => ({
  kind: "Template",
  metadata: { name: "edge" },
  spec: {
    version,
    comment,
    parameters,
    groups: [{ name: "g", body: `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: ${data}}}` }],
  },
});

const host = { key: "host", title: "Host", type: "string", default: "a" };
const owner = { key: "owner", title: "Owner", type: "string", optional: true };
const editor = (page: Page): Locator => page.getByRole("textbox", { name: "YAML" });

test("a template's draft outlasts another's version, shows what it would take back, and merges it", async ({ page, site }) => {
  site.apply(template(1, [host]));
  await site.open("/edit/template?name=edge");
  await tab(page, "YAML and bodies").click();
  await write(page, (text) => text.replace("a: one", "a: mine"));
  site.apply(template(2, [host, owner], "one", "Add an owner"));
  await page.reload();
  await expect(field(page, "Version")).toHaveValue("3");
  await field(page, "What this version changes").fill("Mine");
  await tab(page, "YAML and bodies").click();
  await expect(editor(page)).toContainText("a: mine");
  await look(page, "draft-behind");
  await button(page, "Publish…").click();
  await expect(dialog(page)).toContainText(/would take back[^]*- +- key: owner/);
  await expect(button(dialog(page), "Publish")).toBeVisible();
  await look(page, "draft-takes-back");
  await button(dialog(page), "Cancel").click();

  await button(page, "Merge into my draft").click();
  await button(page, "Publish…").click();
  await expect(dialog(page)).not.toContainText("would take back");
  await button(dialog(page), "Publish").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("edge");
  await expect(page.getByRole("row", { name: /v3/ })).toBeVisible();
  await page.getByLabel("Show").selectOption("All of it");
  await expect(page.locator("main")).toContainText(/key: owner[^]*a: mine/);
});

test("a merge keeps the draft's side of a conflict, and still shows the other", async ({ page, site }) => {
  site.apply(template(1, [host]));
  await site.open("/edit/template?name=edge");
  await tab(page, "YAML and bodies").click();
  await write(page, (text) => text.replace("a: one", "a: mine"));
  site.apply(template(2, [owner, host], "theirs"));
  await button(page, "Merge into my draft").click();
  await expect(editor(page)).toContainText(/key: owner.*a: mine/);
  await button(page, "Publish…").click();
  await expect(dialog(page)).toContainText(/would take back[^]*a: theirs/);
});

test("a catalog's draft merges what someone else has saved", async ({ page, site }) => {
  const catalog = (...fields: object[]): object => ({ kind: "Catalog", metadata: { name: "m" }, spec: { title: "Old", fields } });
  site.apply(catalog(host));
  await site.open("/edit/catalog?name=m");
  await field(page, "Title").fill("Mine");
  site.apply(catalog(host, owner));
  await button(page, "Merge into my draft").click();
  await expect(field(page, "Owner")).toBeVisible();
  await expect(field(page, "Title")).toHaveValue("Mine");
});

test("a password's default stays out of the browser's storage", async ({ page, site }) => {
  const secret = (key: string): object => ({ key, type: "string", format: "password", default: `${key}-marker` });
  site.apply(template(1, [secret("kept"), secret("changed")]));
  await site.open("/edit/template?name=edge");
  await tab(page, "YAML and bodies").click();
  await write(page, (text) => text.replace("changed-marker", "typed-marker"));
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).toMatch(/^(?!.*marker).*changed/);
  await page.reload();
  await expect(page.getByText("Type these again: the default of changed.")).toBeVisible();
  await tab(page, "YAML and bodies").click();
  await expect(editor(page)).toContainText(/kept-marker.*\(hidden\)/);
  await expect(page.getByText("would take back")).toBeHidden();
});

test("a reload says that it has dropped a profile's text", async ({ page, site }) => {
  await site.open("/edit/profile");
  await write(page, (text) => text.replace("Oslo", "Rome"));
  await page.reload();
  await expect(page.getByText("The reload dropped your unsaved changes")).toBeVisible();
});

test("a failed or late preview does not show old output as current", async ({ page, site }) => {
  site.apply(template(1, [host]));
  await site.open("/edit/template?name=edge");
  await tab(page, "YAML and bodies").click();
  await tab(page, "Manifests").click();
  const manifests = page.getByRole("tabpanel", { name: "Manifests" });
  await expect(manifests).toContainText("a: one");
  await page.route("**/v1/previews/*", (route) => route.fulfill({ status: 500, json: { detail: "it broke" } }));
  await write(page, (text) => text.replace("a: one", "a: two"));
  await expect(page.getByText("The preview failed")).toBeVisible();
  await expect(manifests).not.toContainText("a: one");
  await look(page, "preview-failed");
  await page.unrouteAll();
  await button(page, "Try again").click();
  await expect(manifests).toContainText("a: two");

  await page.route("**/v1/previews/*", () => undefined, { times: 1 });
  await Promise.all([page.waitForRequest("**/v1/previews/*"), write(page, (text) => text.replace("a: two", "a: late"))]);
  await expect(manifests).toContainText("Updating…");
  await write(page, (text) => text.replace("a: late", "a: three"));
  await expect(manifests).toContainText("a: three");
  await expect(manifests).not.toContainText("Updating…");
});
