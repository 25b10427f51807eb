import { expect, type Page } from "@playwright/test";

import { button, dialog, field, type Site, test } from "./site";

const separate = "Nobody may approve their own plan";

async function requireSeparateApprover(page: Page, site: Site): Promise<void> {
  const headers = { Authorization: `Bearer ${site.token}` };
  const response = await page.request.put(`${site.url}/v1/workspaces/default`, {
    headers,
    data: { name: "default", separateApprover: true },
  });
  await expect(response).toBeOK();
}

async function cancel(page: Page): Promise<void> {
  await button(dialog(page), "Cancel").click();
  await expect(dialog(page)).toBeHidden();
}

test("a cancelled edit of a workspace is not saved by the next", async ({ page, site }) => {
  await requireSeparateApprover(page, site);
  await site.open("/access?tab=workspaces");
  await button(page, "Edit").click();
  await page.getByLabel(separate).uncheck();
  await cancel(page);
  await button(page, "Edit").click();
  await field(page, "Title").fill("Shops");
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("row", { name: /Shops/ })).toContainText("must be someone else");
});

test("saving a workspace's title keeps a setting that the page has not heard of", async ({ page, site }) => {
  await page.route("**/v1/events", () => undefined);
  await site.open("/access?tab=workspaces");
  await button(page, "Edit").click();
  await field(page, "Title").fill("Shops");
  await requireSeparateApprover(page, site);
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("row", { name: /Shops/ })).toContainText("must be someone else");
});

for (const [path, opener, label] of [
  ["/access?tab=workspaces", "New workspace", "Name"],
  ["/access?tab=members", "Give a role", "Named"],
  ["/access?tab=tokens", "Make a token", "Name"],
  ["/clusters/a", "Delete", "Type a to confirm"],
  ["/catalogs/m", "Import…", "Encoding"],
] as const) {
  test(`the dialog of "${opener}" forgets a cancelled edit`, async ({ page, site }) => {
    site.apply(
      { kind: "Catalog", metadata: { name: "m" }, spec: { fields: [{ key: "ip", type: "string" }] } },
      { kind: "Template", metadata: { name: "t" }, spec: { version: 1 } },
      { kind: "Cluster", metadata: { name: "a" }, spec: { template: { name: "t", version: 1 } } },
    );
    await site.open(path);
    await button(page, opener).first().click();
    await field(dialog(page), label).fill("a");
    await cancel(page);
    await button(page, opener).first().click();
    await expect(field(dialog(page), label)).toHaveValue("");
  });
}
