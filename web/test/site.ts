import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

const program = resolve(import.meta.dirname, "../../bin/slipway");

/** A real server of one test's own. */
export class Site {
  readonly dir = mkdtempSync(join(tmpdir(), "slipway-console-"));
  readonly token = "the-admins-token-for-this-test";
  url = "";
  private flags: string[] = [];
  private readonly running: ChildProcess[] = [];

  constructor(private readonly page: Page) {}

  async start() {
    const listen = this.url.replace("http://", "") || "127.0.0.1:0";
    const server = this.spawn(
      "serve",
      "--data",
      join(this.dir, "data"),
      "--listen",
      listen,
      "--tofu",
      process.env.TOFU ?? "tofu",
      ...this.flags,
    );
    let log = "";
    server.stderr.on("data", (text) => (log += text));
    await expect.poll(() => log).toMatch(/serving.*http:\/\/[\d.:]+/);
    this.url = /http:\/\/[\d.:]+/.exec(log)![0];
  }

  /** Stores the key token of some secrets in the tests' Vault, and starts the server again with that. */
  async useVault(tokens: Record<string, string>) {
    const { TEST_VAULT_URL: address = "", TEST_VAULT_TOKEN: root = "" } = process.env;
    for (const [path, token] of Object.entries(tokens))
      await fetch(`${address}/v1/${path}`, {
        method: "PUT",
        headers: { "X-Vault-Token": root },
        body: JSON.stringify({ data: { token } }),
      });
    this.flags = ["--vault-address", address, "--vault-token-file", this.file("vault-token", root), "--vault-interval", "1s"];
    await this.stop();
    await this.start();
  }

  async stop() {
    for (const child of this.running.splice(0).reverse()) if (child.kill("SIGKILL")) await once(child, "exit");
  }

  private get env() {
    return { HOME: this.dir, SLIPWAY_SERVER: this.url, SLIPWAY_TOKEN: this.token, SLIPWAY_ADMIN_TOKEN: this.token };
  }

  private spawn(...args: string[]) {
    const child = spawn(program, args, { env: this.env, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr.resume();
    this.running.push(child);
    return child;
  }

  slipway(...args: string[]) {
    return execFileSync(program, args, { env: this.env, encoding: "utf8", stdio: "pipe" }).trim();
  }

  file(name: string, content: string | Buffer) {
    writeFileSync(join(this.dir, name), content);
    return join(this.dir, name);
  }

  /** Applies documents, each given without its apiVersion. */
  apply(...documents: object[]) {
    this.slipway(
      "apply",
      "--yes",
      "-f",
      this.file("apply.json", JSON.stringify(documents.map((document) => ({ apiVersion: "slipway.dev/v1", ...document })))),
    );
  }

  agent(token: string, kubeconfig: string) {
    this.spawn("agent", "--token-file", this.file(`token-${this.running.length}`, token), "--kubeconfig", kubeconfig);
  }

  /** Opens a page of the default workspace, by a link that signs in. */
  async open(path: string, token = this.token) {
    const link = new URL(this.slipway("console", "--token-file", this.file("link.token", token)));
    await this.page.goto(`${this.url}/console/default${path}${link.hash}`);
  }
}

export const test = base.extend<{ site: Site }>({
  // Every test also fails on a script's error, on a breach of the content security policy, and on a request to another host.
  site: async ({ page }, use) => {
    const [site, faults] = [new Site(page), [] as string[]];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource") && faults.push(message.text()),
    );
    page.on("request", (request) => request.url().replace("blob:", "").startsWith(site.url) || faults.push(request.url()));
    page.on("dialog", (dialog) => {
      if (dialog.type() !== "beforeunload") faults.push(dialog.message());
      void dialog.accept();
    });
    try {
      await site.start();
      await use(site);
    } finally {
      await site.stop();
      rmSync(site.dir, { recursive: true });
    }
    expect(faults).toEqual([]);
  },
});

/** Has axe judge the screen in both themes. With SCREENSHOTS set to a folder, it also leaves pictures there. */
export async function look(page: Page, name: string) {
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await expect(page.locator("html")).toHaveAttribute("data-mantine-color-scheme", colorScheme);
    await page.evaluate(() => document.getAnimations().forEach((animation) => animation instanceof CSSTransition && animation.finish()));
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect
      .soft(
        serious.flatMap(({ id, nodes }) => nodes.map(({ html, any }) => `${id}: ${html} ${any[0]?.message}`)),
        `${name}, ${colorScheme}`,
      )
      .toEqual([]);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
  }
}

export const button = (within: Page | Locator, name: string | RegExp) => within.getByRole("button", { name, exact: true });
export const link = (within: Page | Locator, name: string | RegExp) => within.getByRole("link", { name, exact: true });
export const tab = (within: Page, name: string | RegExp) => within.getByRole("tab", { name, exact: true });
export const field = (within: Page | Locator, label: string) =>
  within.getByLabel(new RegExp(`^${label}( \\*)?$`)).and(("page" in within ? within.page() : within).locator("input, textarea, select"));
export const dialog = (page: Page) => page.getByRole("dialog").last();

/** Replaces all the text in the YAML editor. */
export async function write(page: Page, change: (text: string) => string) {
  const editor = page.getByRole("textbox", { name: "YAML" });
  await editor.press("ControlOrMeta+a");
  const text = await editor.evaluate((element) => {
    const clipboardData = new DataTransfer(); // Only the lines in view are in the page.
    element.dispatchEvent(new ClipboardEvent("copy", { clipboardData, bubbles: true }));
    return clipboardData.getData("text/plain");
  });
  await paste(editor, change(text));
}

export async function paste(into: Locator, text: string) {
  await into.evaluate((element, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, text);
}
