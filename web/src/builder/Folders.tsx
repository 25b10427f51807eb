import { Button, Group, NativeSelect, Stack, Text, Textarea, TextInput, Title } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { count } from "../ui/text";
import type { Path, Source } from "./source";

interface FoldersProps {
  source: Source;
  onChange: (source: Source) => void;
}

const groups: Path = ["spec", "groups"];

/** Returns the paths of the groups that hold a folder of manifests or a kustomization. */
export function foldersIn(source: Source): Path[] {
  const listed = source.at(groups);
  const paths = Array.isArray(listed) ? listed.map((_, index) => [...groups, index]) : [];
  return paths.filter((path) => ["files", "kustomize"].some((key) => source.at([...path, key]) !== undefined));
}

function namesAt(source: Source, path: Path): string[] {
  const files = source.at(path);
  return typeof files === "object" && !Array.isArray(files) ? Object.keys(files) : [];
}

/** Edits the files of those groups, one at a time. */
export function Folders({ source, onChange }: FoldersProps): ReactNode {
  return (
    <Stack gap="xl">
      {foldersIn(source).map((path) => (
        <Folder key={path.at(-1)} source={source} path={path} onChange={onChange} />
      ))}
    </Stack>
  );
}

function Folder({ source, path, onChange }: FoldersProps & { path: Path }): ReactNode {
  const [chosen, choose] = useState("");
  const kustomized = source.at([...path, "kustomize"]) !== undefined;
  const files = kustomized ? [...path, "kustomize", "files"] : [...path, "files"];
  const [names, binary] = [namesAt(source, files), namesAt(source, [...path, "kustomize", "binaryFiles"])];
  const shown = names.includes(chosen) ? chosen : names[0];
  const [name, namespace] = [source.textAt([...path, "name"]), [...path, "namespace"]];
  const kind = kustomized ? `The kustomization in ${source.textAt([...path, "kustomize", "dir"])}` : "A folder of manifests";
  return (
    <Stack gap="sm" role="group" aria-label={`Files of ${name}`}>
      <Group justify="space-between" align="flex-start" wrap="nowrap">
        <div>
          <Title order={3} size="h5">
            {name}
          </Title>
          <Text size="sm" c="dimmed">
            {kind} · {count(names.length + binary.length, "file")}
            {binary.length > 0 && ` · kept as they are: ${binary.join(", ")}`}
          </Text>
        </div>
        <Button size="xs" style={{ flexShrink: 0 }} onClick={() => onChange(source.with(path, undefined))}>
          Remove
        </Button>
      </Group>
      <Group grow>
        <NativeSelect label="File" data={names} value={shown} onChange={(event) => choose(event.target.value)} />
        <TextInput
          label="Default namespace"
          value={source.textAt(namespace)}
          onChange={(event) => onChange(source.with(namespace, event.target.value || undefined))}
        />
      </Group>
      {shown !== undefined && (
        <Textarea
          label="Text"
          autosize
          minRows={4}
          maxRows={20}
          spellCheck={false}
          styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)", fontSize: "0.8rem" } }}
          value={source.textAt([...files, shown])}
          onChange={(event) => onChange(source.with([...files, shown], event.target.value))}
        />
      )}
    </Stack>
  );
}
