import { execFileSync } from "node:child_process";

import { expect, type Locator, type Page } from "@playwright/test";

import { button, dialog, field, link, look, tab, test, write } from "./site";

const planes = { dev: process.env.DEV_KUBECONFIG!, prod: process.env.PROD_KUBECONFIG! };

function settingsIn(kubeconfig: string) {
  const args = [
    "--kubeconfig",
    kubeconfig,
    "--cache-dir",
    `${kubeconfig}.cache`,
    "get",
    "configmap",
    "settings",
    "-n",
    "shop",
    "-o",
    "jsonpath={.data}",
  ];
  return JSON.parse(execFileSync(process.env.KUBECTL!, args, { encoding: "utf8" })) as unknown;
}

async function drag(page: Page, from: Locator, to: Locator) {
  await from.hover();
  const box = (await to.boundingBox())!;
  await page.mouse.down();
  await page.mouse.move(box.x + box.width / 2, box.y + box.height / 2, { steps: 8 });
  await page.evaluate("new Promise((idle) => requestIdleCallback(idle))"); // The library finds the target only when React has rendered.
  await page.mouse.up();
  await page.waitForTimeout(60); // The library swallows clicks for 50 ms after a drop.
}

const bodies = `    - name: settings
      body: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings, namespace: {{ .team }} }
        data: {domain: {{ .domain }}, address: {{ .host.ip }} }
    - name: scratch
      body: "{apiVersion: v1, kind: Namespace, metadata: {name: scratch}}"
`;

test("from an empty installation to a second version, rolled out in waves", async ({ page, site }) => {
  const nav = page.getByRole("navigation");
  const settings = page.getByRole("group", { name: "The field's settings" });

  await test.step("sign in", async () => {
    await page.goto(site.url);
    await field(page, "Token").fill("wrong");
    await button(page, "Sign in").click();
    await expect(field(page, "Token")).toHaveAttribute("aria-invalid", "true");
    await look(page, "sign-in");
    await field(page, "Token").fill(site.token);
    await page.keyboard.press("Enter");
    await expect(page.getByText("No clusters yet")).toBeVisible();
    await look(page, "welcome");
  });

  await test.step("import a catalog", async () => {
    await link(nav, "Catalogs").click();
    await look(page, "catalogs-empty");
    await link(page, "New catalog").click();
    await button(page, "Text").click();
    await field(settings, "Title").fill("Rack");
    await field(settings, "Key").fill("rack");
    await expect(field(page, "Rack")).toBeVisible();
    await look(page, "catalog-editor");
    await button(page, "Review the plan").click();
    await button(dialog(page), "Save").click();
    await expect(page.getByText("No records yet")).toBeVisible();
    for (const address of ["192.0.2.300", "192.0.2.3"]) {
      await button(page, "Import…").click();
      await page
        .locator("input[type=file]")
        .setInputFiles(
          site.file(
            "machines.csv",
            Buffer.from(`\ufeffname;Address;Rack\r\nvm-1;192.0.2.1;Bjørvika\r\nvm-2;192.0.2.2;B\r\nvm-3;${address};C\r\n`, "utf16le"),
          ),
        );
      await button(page, "Preview").click();
      if (address === "192.0.2.3") break;
      await expect(dialog(page)).toContainText(/machines.csv, line 4: .*192.0.2.300/);
      await page.keyboard.press("Escape");
    }
    await expect(dialog(page)).toContainText("vm-1192.0.2.1Bjørvikavm-2");
    await look(page, "catalog-import");
    await button(dialog(page), "Import").click();
    await expect(page.getByRole("row", { name: /vm-1/ })).toContainText("BjørvikaFree");
  });

  await test.step("build a form, and publish a template", async () => {
    await link(nav, "Fleet").click();
    await link(page, "Write a template").click();
    await field(page, "Name").fill("edge");
    const pieces = page.getByRole("list", { name: "Fields" }).getByRole("listitem");
    await drag(page, button(page, "Text"), pieces.first());
    await field(settings, "Title").fill("Domain");
    await field(settings, "Key").fill("domain");
    await field(settings, "Format").selectOption("hostname");
    await field(settings, "Unique").check();
    await button(page, "Record").click();
    await field(settings, "Title").fill("Machine");
    await field(settings, "Key").fill("host");
    await field(settings, "Catalog").selectOption("machines");
    await field(settings, "Autoselect").check();
    await button(page, "Heading").click();
    await field(settings, "Heading").fill("The shop");
    await drag(page, button(page, "Move The shop"), pieces.first());
    await button(page, "Move Machine").focus();
    for (const key of ["Space", "ArrowUp", "Space"]) await page.keyboard.press(key, { delay: 150 });
    await expect(pieces).toHaveText([/The shop/, /Domain/, /Machine/, /Team/, /Most pods/]);
    await expect(button(page, "Move Machine")).toBeFocused();
    await expect(page.getByText("(chosen for you)")).toBeVisible();
    await look(page, "template-builder");

    await tab(page, "YAML and bodies").click();
    let line = 0;
    await write(page, (text) => {
      expect(text).toMatch(/- header: The shop\n +- key: domain\n[^-]+format: hostname\n +unique: true\n +- key: host\n/);
      line = text.split("\n").length + 5;
      return text.replace("title: Team", "title: Owner") + bodies.replace(".domain", ".domian");
    });
    await expect(page.getByRole("alert")).toContainText(new RegExp(`line ${line}: .*did you mean "domain"`));
    await expect(page.locator(".cm-lintRange-error").first()).toContainText("data:");
    await look(page, "template-yaml");
    await write(page, (text) => text.replace(".domian", ".domain"));
    await field(page, "Domain").fill("try.example.org");
    await tab(page, "Manifests").click();
    await expect(page.getByRole("group", { name: "settings" })).toContainText('address: "192.0.2.1"\n  domain: try.example.org');
    await tab(page, "Form builder").click();
    await expect(pieces.nth(3)).toContainText("Owner");
    await look(page, "template-manifests");
    await button(page, "Publish…").click();
    await button(dialog(page), "Publish").click();
    await expect(page.getByRole("table", { name: "Versions" })).toContainText("v1");
  });

  for (const [env, kubeconfig] of Object.entries(planes)) {
    await test.step(`create a cluster for ${env}, and see it sync`, async () => {
      await link(nav, "Fleet").click();
      await link(page, "New cluster").click();
      if (env === "dev") await look(page, "choose-template");
      await link(page, "Use edge").click();
      await field(page, "Name").fill(`oslo-${env}`);
      await field(page, "Labels").fill(`env=${env}`);
      await page.keyboard.press("Enter");
      await field(page, "Domain").fill("dev.example.org");
      if (env === "prod") {
        await expect(field(page, "Domain")).toHaveAccessibleDescription(/Domain must be unique, but cluster oslo-dev has/);
        await field(page, "Domain").fill("prod.example.org");
        await field(page, "Machine").click();
        await expect(page.getByRole("option", { name: /vm-1/ })).toContainText("held by cluster oslo-dev");
        await page.keyboard.type("192.0.2.3");
        await page.getByRole("option", { name: /vm-3/ }).click();
        await page.keyboard.press("Escape");
      }
      await button(page, "Review the plan").click();
      await expect(dialog(page)).toContainText("ConfigMap shop/settings");
      if (env === "dev") await look(page, "cluster-review");
      await button(dialog(page), "Create").click();
      await button(page, "Make a token").click();
      const token = await page.getByRole("group", { name: "The agent's token" }).innerText();
      if (env === "dev") await look(page, "cluster-join");
      site.agent(token, kubeconfig);
      await expect(page.getByText("It is as declared: 4 objects applied and healthy.")).toBeVisible();
      expect(settingsIn(kubeconfig)).toEqual({ domain: `${env}.example.org`, address: env === "dev" ? "192.0.2.1" : "192.0.2.3" });
    });
  }
  await look(page, "cluster");
  await tab(page, "Objects").click();
  await expect(page.getByRole("table", { name: "Objects of settings" })).toContainText("AppliedHealthy");
  await look(page, "cluster-objects");

  await test.step("write a policy", async () => {
    await link(nav, "Rollout policies").click();
    await link(page, "New policy").click();
    await write(page, (text) => text.replace(", soak: 10m", ""));
    await button(page, "Review the plan").click();
    await button(dialog(page), "Save").click();
    await expect(page.getByText("after approval, 25% at a time")).toBeVisible();
    await look(page, "policies");
  });

  await test.step("publish a second version", async () => {
    await link(nav, "Templates").click();
    await look(page, "templates");
    await link(page, "edge").click();
    await link(page, "New version").click();
    await expect(field(page, "Version")).toHaveValue("2");
    await field(page, "What this version changes").fill("Serve under www, and drop the scratch space");
    await tab(page, "YAML and bodies").click();
    await write(page, (text) => text.replace("domain: {{ .domain }}", "domain: www.{{ .domain }}").replace(/ +- name: scratch[^]*/, ""));
    await button(page, "What would this draft do to the fleet?").click();
    await expect(dialog(page)).toContainText("This plan is destructive in 2 clusters");
    await page.keyboard.press("Escape");
    await button(page, "Publish…").click();
    await button(dialog(page), "Publish").click();
    await expect(page.locator(".lines")).toContainText("domain: www.{{ .domain }}");
    await expect(page.getByRole("row", { name: /v2/ })).toContainText("Serve under www");
    await look(page, "template");
  });

  await test.step("read the plan, approve it, and watch the rollout", async () => {
    await link(nav, "Fleet").click();
    await page.getByLabel("Select all").check();
    await look(page, "fleet");
    await button(page, "Upgrade 2 clusters…").click();
    await button(dialog(page), "Review the plan").click();
    await button(dialog(page), "Ask for approval").click();
    await expect(page.getByRole("alert").filter({ hasText: "destructive" })).toContainText("delete Namespace scratch");
    await expect(page.getByRole("article").last()).toContainText('- "dev.example.org"+ "www.dev.example.org"');
    await look(page, "plan");
    await button(page, "Approve").click();
    await expect(button(dialog(page), "Approve")).toBeDisabled();
    await page.getByLabel("I have read the destructive steps").check();
    await look(page, "plan-approve");
    await button(dialog(page), "Approve").click();
    await expect(page.getByRole("group", { name: "Wave canary" })).toContainText("1 passed");
    await expect(button(page, "Approve wave rest")).toBeVisible();
    expect(Object.values(planes).map(settingsIn)).toMatchObject([{ domain: "www.dev.example.org" }, { domain: "prod.example.org" }]);
    await look(page, "rollout");
    await button(page, "Pause").click();
    await button(page, "Resume").click();
    await button(page, "Approve wave rest").click();
    await page.getByLabel("I have read the destructive steps").check();
    await button(dialog(page), "Approve").click();
    await expect(page.getByText("Completed", { exact: true })).toBeVisible();
    expect(settingsIn(planes.prod)).toMatchObject({ domain: "www.prod.example.org" });
  });

  await test.step("undo it, and find it in the history and the audit log", async () => {
    await button(page, "Undo…").click();
    await button(dialog(page), "Undo").click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(/^Undo/);
    await expect.poll(() => settingsIn(planes.prod)).toMatchObject({ domain: "prod.example.org" });
    await link(page, "oslo-prod").click();
    await tab(page, "History").click();
    await expect(page.getByRole("article").filter({ hasText: "shop/settings" })).toContainText(
      '- "www.prod.example.org"+ "prod.example.org"',
    );
    await look(page, "cluster-history");
    await link(nav, /^Plans/).click();
    await expect(page.getByRole("row", { name: /Upgrade 2 clusters/ })).toContainText("destructive");
    await look(page, "plans");
    await link(nav, "Audit log").click();
    await look(page, "audit");
    await field(page, "Search").fill("approve");
    await expect(page.getByRole("row")).toHaveCount(3);
  });
});
