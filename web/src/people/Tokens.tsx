import { Checkbox, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { IconKey } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";

import { api, type Api, items, read } from "../api/client";
import { Action } from "../ui/Action";
import { Empty, Loaded } from "../ui/Loaded";
import { Snippet } from "../ui/Snippet";
import { Notice } from "../ui/State";
import { Table } from "../ui/Table";
import { Tags } from "../ui/Tags";
import { count } from "../ui/text";
import { Time } from "../ui/Time";
import { type AddonRole, AddonRoleInputs, addonRoleText, isComplete } from "./AddonRole";
import { MadeTokens, type Maker } from "./MadeTokens";
import { roles } from "./roles";

const blank = { name: "", roles: ["viewer"], planOnly: false };
const usualDays = 90;

export function Tokens({ global }: { global: boolean }): ReactNode {
  const query = { global };
  const tokens = useQuery({ queryKey: ["tokens", global], queryFn: () => items(api.GET("/v1/tokens", { params: { query } })) });
  const [fresh, setFresh] = useState<typeof blank & AddonRole>(blank);
  const [days, setDays] = useState(usualDays);
  const [revoked, setRevoked] = useState<Maker>();
  const [made, setMade] = useState<Api["AccessToken"]>();
  return (
    <Stack>
      <Action
        mr="auto"
        variant="filled"
        label="Make a token"
        right="manage"
        question={global ? "A token for all workspaces" : "A token for this workspace"}
        ready={!!fresh.name.trim() && fresh.roles.length > 0 && isComplete(fresh)}
        run={() =>
          read(
            api.POST("/v1/tokens", {
              params: { query },
              body: { ...fresh, expiresAt: new Date(Date.now() + days * 86_400_000).toISOString() },
            }),
          )
        }
        onDone={setMade}
        onOpen={() => {
          setFresh(blank);
          setDays(usualDays);
        }}
      >
        <TextInput
          label="Name"
          description="The audit log will say this."
          data-autofocus
          value={fresh.name}
          onChange={(event) => setFresh({ ...fresh, name: event.target.value })}
        />
        <Checkbox.Group label="Roles" value={fresh.roles} onChange={(chosen) => setFresh({ ...fresh, roles: chosen })}>
          <Stack gap={6} mt={6}>
            {roles.map((role) => (
              <Checkbox key={role.value} {...role} />
            ))}
          </Stack>
        </Checkbox.Group>
        {!global && <AddonRoleInputs value={fresh} onChange={(scope) => setFresh({ ...fresh, ...scope })} />}
        <NativeSelect
          label="Expires in"
          data={[1, 7, 30, 90, 365].map((n) => ({ value: String(n), label: count(n, "day") }))}
          value={days}
          onChange={(event) => setDays(Number(event.target.value))}
        />
        <Checkbox
          label="It may only plan, as for a pull request"
          checked={fresh.planOnly}
          onChange={(event) => setFresh({ ...fresh, planOnly: event.target.checked })}
        />
      </Action>
      {made?.token && (
        <Notice tone="good" title={`The token ${made.name} is shown only now`}>
          <Snippet label="The new token" text={made.token} />
        </Notice>
      )}
      {revoked && <MadeTokens {...revoked} global={global} onChange={setRevoked} />}
      <Loaded query={tokens}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty icon={IconKey} title="No tokens here">
              A token is for a program, or for a person where there is no sign-in provider.
            </Empty>
          ) : (
            <Table
              label="Tokens"
              rows={rows}
              keyOf={({ name, createdAt }) => `${name} ${createdAt}`}
              columns={[
                { title: "Name", cell: ({ name }) => name },
                {
                  title: "Roles",
                  cell: ({ roles, planOnly, session }) => (
                    <Tags tags={[...(roles ?? []), ...(planOnly ? ["plans only"] : []), ...(session ? ["a session"] : [])]} />
                  ),
                },
                rows.some(({ addon }) => addon) && { title: "Only for", cell: addonRoleText },
                { title: "Made", width: 140, cell: ({ createdAt }) => <Time at={createdAt} /> },
                { title: "Made by", cell: ({ createdBy }) => createdBy },
                { title: "Expires", width: 140, cell: ({ expiresAt }) => <Time at={expiresAt} /> },
                {
                  title: "Actions",
                  head: null,
                  width: 110,
                  cell: ({ name }) => (
                    <Action
                      size="compact-xs"
                      label="Revoke"
                      right="manage"
                      question={`Revoke ${name}?`}
                      danger
                      run={() => read(api.DELETE("/v1/tokens/{name}", { params: { path: { name }, query } }))}
                      onDone={(found) => setRevoked({ name, made: found })}
                    >
                      <Text>Whoever uses it is refused from now on. Tokens that it made are listed next, for you to revoke or keep.</Text>
                    </Action>
                  ),
                },
              ]}
            />
          )
        }
      </Loaded>
    </Stack>
  );
}
