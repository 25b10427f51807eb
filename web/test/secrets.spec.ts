import { expect } from "@playwright/test";

import { button, dialog, look, test, write } from "./site";

test("a profile's value is marked as secret, and a reference to a variable is refused", async ({ page, site }) => {
  await site.open("/edit/profile");
  await write(page, (text) => text.replace("Europe/Oslo", "Europe/Oslo\n  values:\n    token: {fromEnv: TOKEN}"));
  await button(page, "Review the plan").click();
  await expect(dialog(page)).toContainText("only the slipway command reads fromEnv");
  await page.keyboard.press("Escape");

  await write(page, (text) => text.replace("{fromEnv: TOKEN}", "hunter2"));
  await look(page, "profile-values");
  await button(page, "Mark token as secret").click();
  await expect(button(page, "Mark token as secret")).toHaveCount(0);
  await button(page, "Review the plan").click();
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("heading", { name: "Profiles" })).toBeVisible();

  await site.open("/edit/profile?name=prod");
  await expect(page.locator(".cm-content")).toContainText("keep: true");
  await expect(page.locator(".cm-content")).not.toContainText("hunter2");
});
