import { Accordion, Group, NativeSelect, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";

import { api, type Api, items, named, read } from "../api/client";
import { settled } from "../api/queries";
import { Changes, Difference } from "../plans/Changes";
import { CommitDetails } from "../sources/Commit";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { subjectOf, unitName, versionName } from "../ui/text";
import { Time } from "../ui/Time";

/** The releases of a cluster's template, or of one of its add-ons. */
export function History({ cluster: { metadata, status } }: { cluster: Api["Cluster"] }): ReactNode {
  const [addon, setAddon] = useState("");
  return (
    <Stack>
      {status.addons && (
        <NativeSelect
          aria-label="History of"
          mr="auto"
          data={[{ value: "", label: "Its template" }, ...status.addons.map(({ name }) => ({ value: name, label: `Add-on ${name}` }))]}
          value={addon}
          onChange={(event) => setAddon(event.target.value)}
        />
      )}
      <Releases key={addon} name={unitName(metadata.name, addon)} />
    </Stack>
  );
}

function Releases({ name }: { name: string }): ReactNode {
  const history = useQuery({
    queryKey: ["history", name],
    queryFn: async () => (await items(api.GET("/v1/clusters/{name}/history", named(name)))).reverse(),
  });
  const [chosen, setChosen] = useState<string | null>();
  return (
    <Loaded query={history}>
      {(releases) => {
        const open = chosen === undefined ? String(releases[0]?.number) : chosen;
        return (
          <Accordion className="card" p={0} value={open} onChange={setChosen} transitionDuration={0}>
            <Few items={releases} most={20}>
              {(release) => (
                <Accordion.Item value={String(release.number)}>
                  <Accordion.Control>
                    <Group gap="0 1rem">
                      <b>Release {release.number}</b>
                      <span>{release.template.name ? versionName(release.template) : "not installed"}</span>
                      <span>{release.message || subjectOf(release.commit)}</span>
                      {release.commit && <code className="dim">{release.commit.sha.slice(0, 12)}</code>}
                      <Text span c="dimmed" ml="auto" mr="sm">
                        {release.cause} by {release.author}, <Time at={release.at} />
                      </Text>
                    </Group>
                  </Accordion.Control>
                  <Accordion.Panel>{open === String(release.number) && <Release name={name} release={release} />}</Accordion.Panel>
                </Accordion.Item>
              )}
            </Few>
          </Accordion>
        );
      }}
    </Loaded>
  );
}

function Release({ name, release: { number, plan, approver, commit } }: { name: string; release: Api["PastRelease"] }): ReactNode {
  const changes = useQuery({
    queryKey: ["release", name, number, plan],
    queryFn: () => read(api.GET("/v1/clusters/{name}/history/{number}", { params: { path: { name, number } } })),
    ...settled,
  });
  return (
    <Stack gap="xs">
      <Text>
        From plan <PlanLink id={plan} />
        {approver && `, approved by ${approver}`}.
      </Text>
      {commit && <Facts facts={[["Commit", <CommitDetails commit={commit} />]]} />}
      <Loaded query={changes}>
        {({ spec, objects }) => (
          <>
            {spec && (
              <article className="change">
                <header>
                  <b>What was declared</b>
                </header>
                {spec.map((change) => (
                  <Difference key={change.field} {...change} label={change.field} />
                ))}
              </article>
            )}
            <Changes changes={objects} />
          </>
        )}
      </Loaded>
    </Stack>
  );
}
