import { Button, FileButton, Group, Stack, Text, Textarea, TextInput, Title } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { type Api, pack } from "../api/client";
import { sizeOf } from "../ui/archives";
import { Snippet } from "../ui/Snippet";
import { Notice } from "../ui/State";
import type { Path, Source } from "./source";

interface ChartsProps {
  source: Source;
  /** What the server has read in the archives. */
  charts: Api["PreviewChart"][];
  onChange: (source: Source) => void;
}

const groups: Path = ["spec", "groups"];

/** Edits the groups that hold a Helm chart. */
export function Charts({ source, charts, onChange }: ChartsProps): ReactNode {
  const listed = source.at(groups);
  const paths = Array.isArray(listed) ? listed.map((_, index) => [...groups, index]) : [];
  const withCharts = paths.filter((path) => source.at([...path, "chart"]) !== undefined);
  const add = ({ name: file, content }: Api["File"]): void => {
    const name = file.toLowerCase().replace(/(-v?\d+\.\d+\.\d+.*)?\.(tgz|tar\.gz)$/, "");
    onChange(source.inserted(groups, paths.length, { name, chart: { namespace: name, archive: content } }));
  };
  return (
    <Stack gap="xl">
      {withCharts.length === 0 && (
        <Text c="dimmed">
          No group holds a Helm chart. Add the .tgz that <code>slipway chart pull</code> or <code>helm package</code> has made.
        </Text>
      )}
      {withCharts.map((path) => (
        <Chart
          key={path.at(-1)}
          source={source}
          path={path}
          about={charts.find(({ group }) => group === source.textAt([...path, "name"]))}
          onChange={onChange}
        />
      ))}
      <Group>
        <Upload label="Add a chart…" onRead={add} />
      </Group>
    </Stack>
  );
}

function Chart({ source, path, about, onChange }: Omit<ChartsProps, "charts"> & { path: Path; about?: Api["PreviewChart"] }): ReactNode {
  const bound = (...keys: string[]) => ({
    value: source.textAt([...path, ...keys]),
    onChange: (event: { target: { value: string } }) => onChange(source.with([...path, ...keys], event.target.value)),
  });
  const [name, archive] = [source.textAt([...path, "name"]), [...path, "chart", "archive"]];
  const facts = [about?.description, about?.appVersion && `application ${about.appVersion}`, sizeOf(source.textAt(archive))];
  const replace = ({ content }: Api["File"]): void => onChange(source.with([...path, "chart", "file"], undefined).with(archive, content));
  return (
    <Stack gap="sm" role="group" aria-label={`Chart of ${name}`}>
      <Group justify="space-between" align="flex-start" wrap="nowrap">
        <div>
          <Title order={3} size="h5">
            {about ? `${about.name} ${about.version}` : name}
          </Title>
          <Text size="sm" c="dimmed">
            {facts.filter(Boolean).join(" · ")}
          </Text>
        </div>
        <Group gap="xs" wrap="nowrap" style={{ flexShrink: 0 }}>
          <Upload label="Replace…" size="xs" onRead={replace} />
          <Button size="xs" onClick={() => onChange(source.with(path, undefined))}>
            Remove
          </Button>
        </Group>
      </Group>
      <Group grow>
        <TextInput label="Group and release" {...bound("name")} />
        <TextInput label="Namespace" {...bound("chart", "namespace")} />
      </Group>
      <Textarea
        label="Values"
        description="YAML, in which {{ .key }} is an answer of the form."
        autosize
        minRows={4}
        maxRows={20}
        spellCheck={false}
        styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)", fontSize: "0.8rem" } }}
        {...bound("body")}
      />
      {about?.defaults && (
        <details>
          <summary>The chart’s own values</summary>
          <Snippet label={`The defaults of ${name}`} text={about.defaults} />
        </details>
      )}
    </Stack>
  );
}

function Upload({ label, size, onRead }: { label: string; size?: "xs"; onRead: (file: Api["File"]) => void }): ReactNode {
  // Each file gets a new input, or choosing the same one again would do nothing.
  const [turn, setTurn] = useState(0);
  const [failure, setFailure] = useState<Error>();
  const read = (file: File | null): void => {
    setTurn(turn + 1);
    setFailure(undefined);
    if (file) pack(file).then(onRead, setFailure);
  };
  return (
    <>
      <FileButton key={turn} accept=".tgz,.gz" inputProps={{ "aria-label": label }} onChange={read}>
        {(props) => (
          <Button size={size} {...props}>
            {label}
          </Button>
        )}
      </FileButton>
      {failure && <Notice tone="bad" title={failure.message} />}
    </>
  );
}
