import { expect } from "@playwright/test";

import { button, dialog, field, test } from "./site";

test("a link signs in once, and one with a token never", async ({ page, site, context }) => {
  const link = site.slipway("console");
  expect(link).not.toContain(site.token);
  await page.goto(`${site.url}/console/default/#token=${site.token}`);
  await expect(page.getByText(/link with a token does not sign in/)).toBeVisible();
  expect(await context.cookies()).toEqual([]);

  await page.goto(link); // Only its fragment differs from the page that is open.
  await expect(button(page, "Sign out")).toBeVisible();
  expect(page.url()).not.toContain("#");
  await button(page, "Sign out").click();
  await expect(field(page, "Token")).toBeVisible();

  await page.goto("about:blank");
  await page.goto(link);
  await expect(page.getByText(/link has been used/)).toBeVisible();
  expect(await context.cookies()).toEqual([]);
});

test("a session that has ended stops asking, and goes on after a new sign-in", async ({ page, site }) => {
  await page.clock.install();
  await site.open("/templates", site.slipway("token", "create", "reader", "--role", "viewer"));
  await expect(button(page, "Sign out")).toBeVisible();
  site.slipway("token", "revoke", "reader");
  await page.clock.fastForward("01:00");
  await expect(dialog(page)).toContainText("Your session has ended");
  await page.clock.runFor(5000); // What was under way ends.

  const asked: string[] = [];
  page.on("request", (request) => request.url().includes("/v1/") && asked.push(request.url()));
  for (let step = 0; step < 10; step++) await page.clock.fastForward("00:30");
  expect(asked).toEqual([]);

  await field(page, "Token").fill(site.token);
  await button(page, "Sign in").click();
  await expect(page.getByText("Your session has ended")).toBeHidden();
  await expect.poll(() => asked.join()).toContain("/v1/events");
});
