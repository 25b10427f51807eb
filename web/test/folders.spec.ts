import { expect } from "@playwright/test";

import { button, dialog, field, link, look, tab, test } from "./site";

test("a template's folder and kustomization are shown, edited and kept", async ({ page, site }) => {
  const policies = {
    name: "policies",
    namespace: "shop",
    files: { "team/about.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: about}\n" },
  };
  const kustomize = {
    dir: "prod",
    files: {
      "base/kustomization.yaml": "configMapGenerator: [{name: site, files: [motd.txt, logo.png]}]\n",
      "base/motd.txt": "  indented  \n \n\ttabbed\n\n",
      "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n",
    },
    binaryFiles: { "base/logo.png": "iVBORw0KGgo=" },
  };
  site.apply({ kind: "Template", metadata: { name: "shop" }, spec: { version: 1, groups: [policies, { name: "site", kustomize }] } });
  await site.open("/templates/shop");
  await expect(page.getByRole("group", { name: "The template" })).toContainText("namePrefix: prod-");
  await link(page, "New version").click();

  await tab(page, "Folders").click();
  const files = page.getByRole("group", { name: "Files of site" });
  await expect(files).toContainText("The kustomization in prod · 4 files");
  await field(files, "File").selectOption("prod/kustomization.yaml");
  await field(files, "Text").fill("resources: [../bsae]\n");
  await expect(page.getByText('"../bsae": no such file or folder').first()).toBeVisible();
  const edited = "resources: [../base]\nnamePrefix: live-\n";
  await field(files, "Text").fill(edited);
  await tab(page, "Manifests").click();
  await expect(page.getByRole("group", { name: "site", exact: true })).toContainText("name: live-site-");
  await look(page, "folders");

  await button(page, "Publish…").click();
  await button(dialog(page), "Publish").click();
  await expect(page.getByRole("heading", { name: "Version 2" })).toBeVisible();
  expect(JSON.parse(site.slipway("get", "template", "shop", "-o", "json"))).toMatchObject({
    spec: { groups: [policies, { kustomize: { ...kustomize, files: { ...kustomize.files, "prod/kustomization.yaml": edited } } }] },
  });
});
