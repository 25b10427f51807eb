import { readFileSync } from "node:fs";

import { expect } from "@playwright/test";

import { button, dialog, look, test } from "./site";

const module = `
resource "terraform_data" "machine" {}
output "hosts" { value = [{ id = terraform_data.machine.id, host = "127.0.0.1" }] }`;

// Nothing listens on port 1, so the task fails once tofu has applied.
const sections = [
  { name: "machines", module: { files: { "main.tf": module } }, body: "{}" },
  { name: "ssh", body: "{apiVersion: dhctl.deckhouse.io/v1, kind: SSHConfig, sshUser: u, sshPort: 1}" },
];

test("a state is downloaded and pushed, and a destroy asks about what it lacks", async ({ page, site }) => {
  site.apply(
    { kind: "Template", metadata: { name: "cloud" }, spec: { version: 1, infrastructure: { driver: "opentofu", sections } } },
    { kind: "Cluster", metadata: { name: "north" }, spec: { template: { name: "cloud", version: 1 } } },
  );
  await site.open("/clusters/north?tab=tasks");
  await expect(page.getByRole("alert").last()).toContainText("connection refused");
  const downloading = page.waitForEvent("download");
  await button(page, "Download the state").click();
  const state = JSON.parse(readFileSync(await (await downloading).path(), "utf8")) as { serial: number };

  const push = async (pushed: { serial: number; resources?: [] }) => {
    await dialog(page)
      .locator("input[type=file]")
      .setInputFiles(site.file(`${pushed.serial}.tfstate`, JSON.stringify(pushed)));
    await button(dialog(page), "Replace the state").click();
  };
  await button(page, "Push a state").click();
  await push(state);
  await expect(dialog(page)).toContainText("only a newer state is taken");
  await look(page, "state-push");
  await push({ ...state, serial: 50, resources: [] });
  await expect(page.getByText("Serial 50 is stored")).toBeVisible();
  await look(page, "state");

  expect(() => site.slipway("delete", "cluster", "north", "--destroy")).toThrow(/slipway approve/);
  const { status } = JSON.parse(site.slipway("get", "cluster", "north", "-o", "json")) as { status: { openPlan: string } };
  await site.open(`/plans/${status.openPlan}`);
  await expect(page.getByRole("heading", { name: "Destroy north" })).toBeVisible();
  await expect(page.getByRole("main")).toContainText("it stays in the cloud unmanaged");
  await look(page, "plan-destroy");
});
