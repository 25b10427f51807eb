import { NativeSelect, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { getRouteApi, Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, type Api, named, read } from "../api/client";
import { settled, useDocument, useAddons, useTemplates } from "../api/queries";
import { ReviewButton } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedLine } from "../sources/ManagedBy";
import { Action } from "../ui/Action";
import { archives, standIn } from "../ui/archives";
import { download } from "../ui/download";
import { Few } from "../ui/Few";
import { Lines } from "../ui/Lines";
import { Loaded, Missing } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { Snippet } from "../ui/Snippet";
import { Notice, State } from "../ui/State";
import { Table } from "../ui/Table";
import { count, versionName } from "../ui/text";
import { Time } from "../ui/Time";
import { refOf } from "./VersionSelect";

const route = getRouteApi("/templates/$name");

export function TemplatePage(): ReactNode {
  const { name } = route.useParams();
  const [publishes, creates, lock] = [useMay("publish"), useMay("change"), useLock("template", name)];
  return (
    <Page
      title={name}
      under={<Link to="/templates">Templates</Link>}
      actions={
        <>
          <Action
            label="Export"
            right="read"
            run={() => read(api.GET("/v1/templates/{name}/export", named(name)))}
            onDone={({ yaml }) => download(`${name}.yaml`, yaml)}
          />
          {creates && (
            <LinkButton to="/new/cluster" search={{ template: name }}>
              New cluster
            </LinkButton>
          )}
          {publishes && !lock && (
            <LinkButton to="/edit/template" search={{ name }} variant="filled">
              New version
            </LinkButton>
          )}
        </>
      }
    >
      <ReadOnly lock={lock} />
      <ManagedLine kind="template" name={name} />
      <Loaded query={useTemplates()}>
        {(all) => {
          const versions = all.filter(({ metadata }) => metadata.name === name).reverse();
          return versions.length > 0 ? <Versions versions={versions} locked={!!lock} /> : <Missing />;
        }}
      </Loaded>
    </Page>
  );
}

function Versions({ versions, locked }: { versions: Api["Template"][]; locked: boolean }): ReactNode {
  const [query, navigate, moves, publishes] = [route.useSearch(), route.useNavigate(), useMay("change"), useMay("publish")];
  const shown = versions.find(({ spec }) => String(spec.version) === query.version) ?? versions[0]!;
  const to = refOf(shown);
  const ofAddon = useAddons().data?.some(({ spec }) => spec.template.name === to.name);
  const numbers = versions.map(({ spec }) => spec.version).filter((number) => number !== to.version);
  const from = Number(query.from ?? numbers.find((number) => number < to.version) ?? 0);
  const others = versions.reduce((sum, version) => sum + (version === shown ? 0 : version.status.clusters), 0);
  return (
    <>
      <Table
        label="Versions"
        rows={versions}
        height={300}
        keyOf={({ spec }) => spec.version}
        columns={[
          {
            title: "Version",
            width: 90,
            cell: (t) =>
              t === shown ? (
                <b>v{to.version}</b>
              ) : (
                <Link from="/templates/$name" to="." search={{ version: String(t.spec.version) }}>
                  v{t.spec.version}
                </Link>
              ),
          },
          { title: "Comment", cell: ({ spec }) => spec.comment },
          {
            title: "State",
            width: 130,
            cell: ({ status }) => (status.withdrawn ? <State tone="away">Withdrawn</State> : <State tone="good">Available</State>),
          },
          {
            title: "Used by",
            width: 130,
            cell: (t) =>
              t.status.clusters > 0 ? (
                <Link to={ofAddon ? "/addons" : "/"} search={ofAddon ? {} : { template: versionName(refOf(t)) }}>
                  {count(t.status.clusters, "cluster")}
                </Link>
              ) : (
                <span className="dim">none</span>
              ),
          },
          {
            title: "Published",
            width: "22%",
            cell: ({ status }) => (
              <>
                <Time at={status.publishedAt} /> by {status.author}
              </>
            ),
          },
          publishes && { title: "Availability", head: null, width: 120, cell: (t) => <Availability template={t} /> },
        ]}
      />
      <Card
        title={`Version ${to.version}`}
        actions={
          <>
            {moves && !ofAddon && others > 0 && !shown.status.withdrawn && (
              <ReviewButton
                size="xs"
                label={`Move ${count(others, "cluster")} here…`}
                title={`Upgrade to ${versionName(to)}`}
                verb="Start the upgrade"
                change={{ upgrade: { to } }}
              />
            )}
            {publishes && !locked && (
              <LinkButton size="xs" to="/edit/template" search={{ name: to.name, version: String(to.version) }}>
                Edit a copy
              </LinkButton>
            )}
            <NativeSelect
              size="xs"
              aria-label="Show"
              data={[
                { value: "0", label: "All of it" },
                ...numbers.map((number) => ({ value: String(number), label: `Changes from v${number}` })),
              ]}
              value={String(from)}
              onChange={(event) => void navigate({ search: { version: String(to.version), from: event.target.value }, resetScroll: false })}
            />
          </>
        }
      >
        {from > 0 ? <Comparison name={to.name} from={from} to={to.version} /> : <Whole {...to} />}
      </Card>
    </>
  );
}

function Availability({ template }: { template: Api["Template"] }): ReactNode {
  const path = refOf(template);
  return template.status.withdrawn ? (
    <Action
      size="compact-xs"
      label="Restore"
      right="publish"
      run={() => read(api.POST("/v1/templates/{name}/versions/{version}/restore", { params: { path } }))}
    />
  ) : (
    <Action
      size="compact-xs"
      label="Withdraw"
      right="publish"
      question={`Withdraw ${versionName(path)}?`}
      run={() => read(api.POST("/v1/templates/{name}/versions/{version}/withdraw", { params: { path } }))}
    >
      <Text>The clusters that run it stay. No other can move to it, and a rollout that moves some to it halts.</Text>
    </Action>
  );
}

function Comparison({ name, from, to }: { name: string; from: number; to: number }): ReactNode {
  const query = useQuery({
    queryKey: ["diff", name, from, to],
    queryFn: () => read(api.GET("/v1/templates/{name}/diff", { params: { path: { name }, query: { from, to } } })),
    ...settled,
  });
  return (
    <Loaded query={query}>
      {({ breaking, diff }) => (
        <>
          {breaking && (
            <Notice tone="warn" title="Breaking changes">
              <Few items={breaking} list>
                {(change) => change}
              </Few>
            </Notice>
          )}
          <Lines lines={diff.trimEnd().split("\n").slice(2)} most={400} />
        </>
      )}
    </Loaded>
  );
}

function Whole({ name, version }: Api["DocumentTemplateRef"]): ReactNode {
  return (
    <Loaded query={useDocument("template", name, "", version)}>
      {(text) => <Snippet label="The template" text={text} shown={text.replace(archives, (archive) => `(${standIn(archive)})`)} />}
    </Loaded>
  );
}
