import { NativeSelect, Stack, Tabs, TextInput } from "@mantine/core";
import { type ReactNode, useMemo } from "react";

import { type Api, draftName } from "../api/client";
import { spanning } from "../form/Form";
import { Card } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { Notice } from "../ui/State";
import { YamlEditor } from "../ui/YamlEditor";
import { Builder } from "./Builder";
import { Charts } from "./Charts";
import { Folders, foldersIn } from "./Folders";
import { type Path, Source } from "./source";

interface BenchProps {
  text: string;
  onChange: (text: string) => void;
  /** Where in the spec the form is. */
  schema: "parameters" | "fields";
  /** The document's own properties, which stand above the form. */
  heads: { label: string; path: Path; span: number; choices?: string[]; fixed?: boolean }[];
  preview: Api["Preview"] | undefined;
}

/** Edits a document as a form or as YAML. There is only the text, so the two cannot part. */
export function Bench({ text, onChange, schema, heads, preview }: BenchProps): ReactNode {
  const source = useMemo(() => new Source(text), [text]);
  const problems = useMemo(
    () => [...(preview?.draftProblems ?? []), ...(preview?.problems ?? []).filter(({ file }) => file === draftName)],
    [preview],
  );
  const hasFolders = useMemo(() => source.readable && foldersIn(source).length > 0, [source]);
  const change = (edited: Source): void => onChange(edited.text);
  const unreadable = (
    <Notice tone="warn" title="The YAML cannot be read">
      Mend it on its own tab, and this one comes back.
    </Notice>
  );
  return (
    <Card>
      <Tabs defaultValue="builder">
        <Tabs.List mb="md">
          <Tabs.Tab value="builder">Form builder</Tabs.Tab>
          {schema === "parameters" && <Tabs.Tab value="charts">Charts</Tabs.Tab>}
          {hasFolders && <Tabs.Tab value="folders">Folders</Tabs.Tab>}
          <Tabs.Tab value="yaml">{schema === "parameters" ? "YAML and bodies" : "YAML"}</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="builder">
          {source.readable ? (
            <Stack>
              <div className="columns">
                {heads.map(({ label, path, span, choices, fixed }) => {
                  const input = {
                    label,
                    style: spanning(span),
                    disabled: fixed,
                    value: source.textAt(path),
                    onChange: (event: { target: { value: string } }) => change(source.with(path, event.target.value)),
                  };
                  return choices ? <NativeSelect key={label} {...input} data={choices} /> : <TextInput key={label} {...input} />;
                })}
              </div>
              <Builder source={source} path={["spec", schema]} problems={problems} onChange={change} />
            </Stack>
          ) : (
            unreadable
          )}
        </Tabs.Panel>
        {schema === "parameters" && (
          <Tabs.Panel value="charts">
            {source.readable ? <Charts source={source} charts={preview?.charts ?? []} onChange={change} /> : unreadable}
          </Tabs.Panel>
        )}
        {hasFolders && (
          <Tabs.Panel value="folders">
            <Folders source={source} onChange={change} />
          </Tabs.Panel>
        )}
        <Tabs.Panel value="yaml">
          <YamlEditor text={text} onChange={onChange} problems={problems} />
        </Tabs.Panel>
      </Tabs>
      <Problems problems={problems} />
    </Card>
  );
}
