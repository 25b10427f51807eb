import { randomUUID } from "node:crypto";

async function call<Reply>(login: string, method: string, path: string, body?: object) {
  const headers = { Authorization: `Basic ${btoa(login)}`, "Content-Type": "application/json" };
  const reply = await fetch(`${process.env.GITEA_URL}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${await reply.text()}`);
  return (await reply.json()) as Reply;
}

/** A repository named fleet in the real Gitea that test/browser has started. Each has an owner of its own. */
export class Repository {
  private constructor(
    readonly owner: string,
    readonly token: string,
  ) {}

  private static async ofNewUser(role: string) {
    const [admin, username] = [`${process.env.GITEA_USER}:${process.env.GITEA_PASSWORD}`, `${role}-${randomUUID().slice(0, 4)}`];
    const user = { username, email: `${username}@example.org`, password: randomUUID(), must_change_password: false };
    await call(admin, "POST", "/admin/users", user);
    const { sha1 } = await call<{ sha1: string }>(admin, "POST", `/users/${username}/tokens`, { name: "test", scopes: ["all"] });
    return new Repository(username, sha1);
  }

  static async create() {
    const repository = await Repository.ofNewUser("platform");
    await repository.call("POST", "/user/repos", { name: "fleet", auto_init: true, readme: "Default", default_branch: "main" });
    return repository;
  }

  async fork() {
    const fork = await Repository.ofNewUser("visitor");
    await fork.call("POST", `${this.path}/forks`, {});
    return fork;
  }

  get url() {
    return `${process.env.GITEA_URL}/${this.owner}/fleet`;
  }

  private get path() {
    return `/repos/${this.owner}/fleet`;
  }

  private call<Reply>(method: string, path: string, body?: object) {
    return call<Reply>(`${this.owner}:${this.token}`, method, path, body);
  }

  /** Commits files, and returns the SHA. One with no text is deleted. With newBranch, that starts from main. */
  async commit(message: string, texts: Record<string, string>, newBranch?: string) {
    const { tree } = await this.call<{ tree: { path: string; sha: string }[] }>("GET", `${this.path}/git/trees/main?recursive=true`);
    const files = Object.entries(texts).map(([path, text]) => {
      const sha = tree.find((entry) => entry.path === path)?.sha;
      return { path, sha, operation: !text ? "delete" : sha ? "update" : "create", content: Buffer.from(text).toString("base64") };
    });
    const body = { message, files, branch: "main", new_branch: newBranch };
    return (await this.call<{ commit: { sha: string } }>("POST", `${this.path}/contents`, body)).commit.sha;
  }

  /** Opens a pull request from one of this repository's branches, which may be to the repository that it is a fork of. */
  async openPullRequest(branch: string, title: string, to: Repository = this) {
    await this.call("POST", `${to.path}/pulls`, { base: "main", head: to === this ? branch : `${this.owner}:${branch}`, title });
  }
}
