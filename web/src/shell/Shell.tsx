import {
  ActionIcon,
  AppShell,
  Burger,
  Group,
  Image,
  NativeSelect,
  Stack,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import {
  IconAdjustments,
  IconDatabase,
  IconGitBranch,
  IconGitCompare,
  IconHistory,
  IconLayoutGrid,
  IconLogout,
  IconMoon,
  IconPuzzle,
  IconStairsUp,
  IconSun,
  IconTemplate,
  IconUsers,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { Link, Outlet, useLocation } from "@tanstack/react-router";
import { type ReactNode, use } from "react";

import { api, type Api, home, items } from "../api/client";
import { useLive } from "../api/live";
import { useWorkspaces } from "../api/queries";
import { stateOf } from "../plans/summary";
import { FreezeNotice } from "../settings/Freeze";
import { forgetDrafts } from "../ui/draft";
import { State } from "../ui/State";
import { Identity, SessionEnded, useMay } from "./identity";
import logo from "./logo.svg";

const sections = [
  { to: "/", title: "Fleet", Icon: IconLayoutGrid, paths: /^\/($|clusters|new\/cluster)/ },
  { to: "/addons", title: "Add-ons", Icon: IconPuzzle, paths: /^\/addons/ },
  { to: "/plans", title: "Plans", Icon: IconGitCompare, paths: /^\/plans/ },
  { to: "/sources", title: "Sources", Icon: IconGitBranch, paths: /^\/(edit\/)?source/ },
  { to: "/templates", title: "Templates", Icon: IconTemplate, paths: /^\/(edit\/)?template/ },
  { to: "/catalogs", title: "Catalogs", Icon: IconDatabase, paths: /^\/(edit\/)?catalog/ },
  { to: "/profiles", title: "Profiles", Icon: IconAdjustments, paths: /^\/(edit\/)?profile/ },
  { to: "/policies", title: "Rollout policies", Icon: IconStairsUp, paths: /^\/(edit\/)?polic/ },
  { to: "/audit", title: "Audit log", Icon: IconHistory, paths: /^\/audit/, managers: true },
  { to: "/access", title: "Access", Icon: IconUsers, paths: /^\/access/, managers: true },
] as const;

async function signOut(): Promise<void> {
  await api.POST("/auth/logout"); // The cookie goes even if its session has ended.
  forgetDrafts();
  location.assign(home);
}

/** Counts the plans and waves that wait for someone. */
function useWaiting(): number {
  const count = async (): Promise<number> => {
    const inState = (state: string): Promise<Api["Plan"][]> => items(api.GET("/v1/plans", { params: { query: { state } } }));
    const open = await Promise.all([inState("WaitingForApproval"), inState("RollingOut")]);
    return open.flat().filter((plan) => ["WaitingForApproval", "Halted"].includes(stateOf(plan))).length;
  };
  return useQuery({ queryKey: ["waiting"], queryFn: count }).data ?? 0;
}

export function Shell(): ReactNode {
  const me = use(Identity);
  const [open, { toggle, close }] = useDisclosure();
  const [live, waiting, manages, reads] = [useLive(use(SessionEnded)), useWaiting(), useMay("manage"), useMay("read")];
  const path = useLocation({ select: ({ pathname }) => pathname });
  const workspaces = new Set([me.workspace, ...(useWorkspaces().data ?? []).map(({ name }) => name)]);
  const dark = useComputedColorScheme() === "dark";
  const { setColorScheme } = useMantineColorScheme();
  return (
    <AppShell navbar={{ width: 216, breakpoint: "sm", collapsed: { mobile: !open } }} padding="lg">
      <a className="skip" href="#page">
        Skip to the page
      </a>
      <AppShell.Navbar p="sm" aria-label="Sections">
        <Group gap="xs" p={6}>
          <Image src={logo} alt="" w={26} radius={0} />
          <Text fw={700} size="lg" mr="auto">
            Slipway
          </Text>
          <Burger opened={open} onClick={toggle} hiddenFrom="sm" size="sm" aria-label="Close the menu" />
        </Group>
        <NativeSelect
          aria-label="Workspace"
          my="sm"
          data={[...workspaces]}
          value={me.workspace}
          onChange={(event) => location.assign(`${home}${event.target.value}/`)}
        />
        <Stack gap={2} flex={1}>
          {sections
            .filter((section) => manages || !("managers" in section))
            .map(({ to, title, Icon, paths }) => (
              <Link
                key={to}
                to={to}
                className="nav"
                onClick={close}
                activeOptions={{ exact: true }}
                aria-current={paths.test(path) ? "page" : undefined}
              >
                <Icon size={18} stroke={1.7} />
                {title}
                {to === "/plans" && waiting > 0 && <State tone="warn">{waiting} to decide</State>}
              </Link>
            ))}
        </Stack>
        <div role="status">{!live && reads && <State tone="warn">Reconnecting…</State>}</div>
        <Group gap={2} wrap="nowrap" p={6}>
          <Stack gap={0} flex={1} miw={0}>
            <Text truncate fw={550} title={me.name}>
              {me.name}
            </Text>
            <Text truncate c="dimmed" size="xs">
              {me.roles?.join(", ") || "no role here"}
            </Text>
          </Stack>
          <ActionIcon
            variant="subtle"
            color="gray"
            c="dimmed"
            aria-label={dark ? "Use the light theme" : "Use the dark theme"}
            onClick={() => setColorScheme(dark ? "light" : "dark")}
          >
            {dark ? <IconSun size={18} /> : <IconMoon size={18} />}
          </ActionIcon>
          <ActionIcon variant="subtle" color="gray" c="dimmed" aria-label="Sign out" onClick={() => void signOut()}>
            <IconLogout size={18} />
          </ActionIcon>
        </Group>
      </AppShell.Navbar>
      <AppShell.Main id="page">
        <Burger opened={open} onClick={toggle} hiddenFrom="sm" size="sm" mb="sm" aria-label="Open the menu" />
        <FreezeNotice />
        <Outlet />
      </AppShell.Main>
    </AppShell>
  );
}
