import { execFileSync } from "node:child_process";
import { join, resolve } from "node:path";

import { expect } from "@playwright/test";

import { button, dialog, field, link, look, tab, test } from "./site";

const example = resolve(import.meta.dirname, "../../examples/charts");

test("a template's chart is shown, edited and kept, and another is added", async ({ page, site }) => {
  site.slipway("apply", "--yes", "-f", example);
  const groupsOf = () => (JSON.parse(site.slipway("get", "template", "board", "-o", "json")) as { spec: { groups: object[] } }).spec.groups;
  const before = groupsOf();
  await site.open("/templates/board");
  await expect(page.getByRole("group", { name: "The template" })).toContainText(/archive: \(a chart of \d+ KiB\)/);
  await link(page, "New version").click();

  await tab(page, "YAML and bodies").click();
  await expect(page.getByRole("textbox", { name: "YAML" })).toContainText(/archive: a chart of \d+ KiB/);
  await look(page, "chart-yaml");

  await tab(page, "Charts").click();
  const board = page.getByRole("group", { name: "Chart of board" });
  await expect(board.getByRole("heading")).toHaveText("board 1.0.0");
  await field(page, "Title of the board").fill("News");
  await field(board, "Values").fill("titel: {{ .title }}\n");
  await expect(page.getByText("values.titel: by the chart's schema, there is no such value").first()).toBeVisible();
  await field(board, "Values").fill("title: {{ .title }}\n");

  const packed = join(site.dir, "notes-1.0.0.tgz");
  execFileSync("tar", ["-czf", packed, "-C", join(example, "templates/board"), "chart"]);
  await field(page, "Add a chart…").setInputFiles(packed);
  await expect(page.getByRole("group", { name: "Chart of notes" }).getByRole("heading")).toHaveText("board 1.0.0");
  await tab(page, "Manifests").click();
  await expect(page.getByRole("group", { name: "notes:before", exact: true })).toContainText("name: notes-migrate");
  await look(page, "charts");

  await button(page, "Publish…").click();
  await button(dialog(page), "Publish").click();
  await expect(page.getByRole("heading", { name: "Version 2" })).toBeVisible();
  expect(groupsOf()).toMatchObject([
    before[0],
    { ...before[1], body: "title: {{ .title }}\n" },
    { name: "notes", chart: { namespace: "notes" } },
  ]);
});

test("an edit keeps a section's module", async ({ page, site }) => {
  const infrastructure = {
    driver: "opentofu",
    sections: [{ name: "machines", module: { files: { "main.tf": 'output "a" {\n  value = 1\n}\n' } } }],
  };
  site.apply({ kind: "Template", metadata: { name: "cloud" }, spec: { version: 1, infrastructure } });
  await site.open("/edit/template?name=cloud");
  await field(page, "What this version changes").fill("Nothing");
  await button(page, "Publish…").click();
  await button(dialog(page), "Publish").click();
  await expect(page.getByRole("heading", { name: "Version 2" })).toBeVisible();
  expect(JSON.parse(site.slipway("get", "template", "cloud", "-o", "json"))).toMatchObject({ spec: { version: 2, infrastructure } });
});
