import { NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { IconUsers } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";

import { api, type Api, items, read } from "../api/client";
import { Action } from "../ui/Action";
import { Empty, Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { AddonRoleInputs, addonRoleText, isComplete } from "./AddonRole";
import { MadeTokens, type Maker } from "./MadeTokens";
import { roles } from "./roles";

const blank: Api["Binding"] = { kind: "user", subject: "", role: "viewer" };

export function Members({ global }: { global: boolean }): ReactNode {
  const params = { query: { global } };
  const members = useQuery({ queryKey: ["bindings", global], queryFn: () => items(api.GET("/v1/members", { params })) });
  const [fresh, setFresh] = useState(blank);
  const [removed, setRemoved] = useState<Maker>();
  return (
    <Stack>
      <Action
        mr="auto"
        variant="filled"
        label="Give a role"
        right="manage"
        question={global ? "Give a role in all workspaces" : "Give a role in this workspace"}
        ready={!!fresh.subject.trim() && isComplete(fresh)}
        run={() => read(api.POST("/v1/members", { params, body: fresh }))}
        onOpen={() => setFresh(blank)}
      >
        <NativeSelect
          label="To a"
          data={["user", "group"]}
          value={fresh.kind}
          onChange={(event) => setFresh({ ...fresh, kind: event.target.value as typeof fresh.kind })}
        />
        <TextInput
          label="Named"
          description="As the sign-in provider names them."
          data-autofocus
          value={fresh.subject}
          onChange={(event) => setFresh({ ...fresh, subject: event.target.value })}
        />
        <NativeSelect label="Role" data={roles} value={fresh.role} onChange={(event) => setFresh({ ...fresh, role: event.target.value })} />
        {!global && <AddonRoleInputs value={fresh} onChange={(scope) => setFresh({ ...fresh, ...scope })} />}
      </Action>
      {removed && <MadeTokens {...removed} global={global} onChange={setRemoved} />}
      <Loaded query={members}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty icon={IconUsers} title="No members yet">
              Members are the users and groups of a sign-in provider. Without one, give people tokens.
            </Empty>
          ) : (
            <Table
              label="Members"
              rows={rows}
              keyOf={(row) => JSON.stringify(row)}
              columns={[
                { title: "Name", cell: ({ subject }) => subject },
                { title: "Kind", cell: ({ kind }) => kind },
                { title: "Role", cell: ({ role }) => role },
                rows.some(({ addon }) => addon) && { title: "Only for", cell: addonRoleText },
                {
                  title: "Actions",
                  head: null,
                  width: 110,
                  cell: (body) => (
                    <Action
                      size="compact-xs"
                      label="Remove"
                      right="manage"
                      question={`Take the role ${body.role} away?`}
                      danger
                      run={() => read(api.POST("/v1/members/remove", { params, body }))}
                      onDone={(made) => setRemoved({ name: body.subject, made })}
                    >
                      <Text>
                        The {body.kind} {body.subject} loses it at once.
                      </Text>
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
