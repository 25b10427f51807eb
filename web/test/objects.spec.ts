import { expect, type Page } from "@playwright/test";

import { button, dialog, field, look, paste, type Site, test } from "./site";

const template = {
  kind: "Template",
  metadata: { name: "shop" },
  spec: {
    version: 1,
    parameters: [
      { key: "owner", type: "string", title: "Owner", optional: true },
      { key: "extra", type: "object", title: "More Helm values", description: "Laid over the template's.", default: { replicas: 1 } },
    ],
    groups: [{ name: "main", body: "apiVersion: example.org/v1\nkind: Shop\nmetadata: {name: shop}\nspec: {{ toJson .extra }}\n" }],
  },
};

const editorOf = (page: Page) => page.getByRole("textbox", { name: "More Helm values" });

async function type(page: Page, text: string) {
  await editorOf(page).press("ControlOrMeta+a");
  await paste(editorOf(page), text);
}

async function save(page: Page) {
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await expect(page).toHaveURL(/\/clusters\/a$/);
}

const storedText = (site: Site) => site.slipway("get", "cluster", "a", "-o", "json").replace(/\s+/g, "");

test("an author edits an object as YAML, and an operator's edit leaves it exactly as it is", async ({ page, site }) => {
  site.apply(template, { kind: "Cluster", metadata: { name: "a" }, spec: { template: { name: "shop", version: 1 } } });
  await site.open("/clusters/a/edit");
  await button(page, "Start from the default").click();
  await expect(editorOf(page)).toHaveText("replicas: 1");

  await type(page, "replicas: 2\nimage: {tag: a\n");
  await expect(editorOf(page)).toHaveAccessibleDescription(/^Line \d: /);
  await button(page, "Review the plan").click();
  await expect(editorOf(page)).toBeFocused();
  await look(page, "object-error");
  await type(page, "name: {{ .Release.Name }}\n");
  await expect(editorOf(page)).toHaveAccessibleDescription(/^Line 1: a key must be text/);
  await type(page, "limits:\n  size: 99999999999999999999\n");
  await expect(editorOf(page)).toHaveAccessibleDescription(/the number at "limits.size" does not fit in 64 bits/);

  await type(
    page,
    `# Not stored.
base: &base {on: yes}
big: 9007199254740993
code: 007
empty: {}
gone: null
keep: true
merged: {<<: *base, "<<": 1.5}
text: "12"
1.30: "{{ .owner }}"
__proto__: {a: 1}
`,
  );
  await expect(editorOf(page)).not.toHaveAttribute("aria-invalid");
  await save(page);
  const stored =
    '"extra":{"1.30":"{{.owner}}","__proto__":{"a":1},"base":{"on":"yes"},"big":9007199254740993,"code":"007","empty":{},"gone":null,' +
    '"keep":true,"merged":{"<<":1.5,"on":"yes"},"text":"12"}';
  expect(storedText(site)).toContain(stored);
  await expect(page.getByRole("group", { name: "The value of extra" })).toContainText("big: 9007199254740993");
  await look(page, "object-overview");

  await page.context().clearCookies();
  await site.open("/clusters/a/edit", site.slipway("token", "create", "ops", "--role", "operator"));
  await expect(page.getByText("Changing this requires the role author.")).toBeVisible();
  await expect(editorOf(page)).toHaveAttribute("aria-readonly", "true");
  await field(page, "Owner").fill("sales");
  await look(page, "object-read-only");
  await save(page);
  expect(storedText(site)).toContain(`${stored},"owner":"sales"`);
});
