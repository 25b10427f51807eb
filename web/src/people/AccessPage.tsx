import { Tabs } from "@mantine/core";
import { getRouteApi } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { Page } from "../ui/Page";
import { Members } from "./Members";
import { Scope } from "./Scope";
import { Tokens } from "./Tokens";
import { Vault } from "./Vault";
import { Workspaces } from "./Workspaces";

const route = getRouteApi("/access");

export function AccessPage(): ReactNode {
  const [{ tab = "members", scope }, navigate] = [route.useSearch(), route.useNavigate()];
  return (
    <Page
      title="Access"
      about="Who may do what, and where."
      actions={
        tab !== "workspaces" && tab !== "vault" && <Scope scope={scope} onChange={(scope) => void navigate({ search: { tab, scope } })} />
      }
    >
      <Tabs value={tab} onChange={(next) => void navigate({ search: { tab: next!, scope }, replace: true })}>
        <Tabs.List mb="md">
          <Tabs.Tab value="members">Members</Tabs.Tab>
          <Tabs.Tab value="tokens">Tokens</Tabs.Tab>
          <Tabs.Tab value="workspaces">Workspaces</Tabs.Tab>
          <Tabs.Tab value="vault">Vault</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="members">
          <Members global={!!scope} />
        </Tabs.Panel>
        <Tabs.Panel value="tokens">
          <Tokens global={!!scope} />
        </Tabs.Panel>
        <Tabs.Panel value="workspaces">
          <Workspaces />
        </Tabs.Panel>
        <Tabs.Panel value="vault">
          <Vault />
        </Tabs.Panel>
      </Tabs>
    </Page>
  );
}
