import { Button, Checkbox, Group, NativeSelect, Stack, TagsInput, Textarea, TextInput, Title } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { useCatalogs } from "../api/queries";
import { spanning } from "../form/Form";
import { Problems } from "../ui/Problems";
import { asList, asText, asWritten, kindOf } from "./kinds";
import { Conditions, Presets } from "./rows";
import type { Path, Plain, Source } from "./source";

export interface Editing {
  source: Source;
  path: Path;
  onChange: (source: Source) => void;
}

const formats = ["hostname", "ipv4", "ipv6", "cidr", "url", "email", "date-time", "uuid", "cuid", "cuid2", "ulid", "emoji"];

const reveal = (panel: HTMLElement | null): void => void panel?.scrollIntoView({ block: "nearest" });

/** The properties of one field. Those that have no input here stay as they are written. */
export function Settings({
  source,
  path,
  ofTemplate,
  errors,
  onChange,
  onRemove,
}: Editing & { ofTemplate: boolean; errors: Api["Problem"][]; onRemove: () => void }): ReactNode {
  const field = asWritten(source.at(path));
  const kind = kindOf(field).name;
  const catalogs = useCatalogs().data ?? [];
  const set = (property: string, value: Plain | undefined): void => onChange(source.with([...path, property], value));
  const input = (property: string, label: string, span: number, empty?: "") => ({
    label,
    style: spanning(span),
    value: asText(field[property]),
    onChange: (event: { target: { value: string } }) => set(property, event.target.value || empty),
  });
  const tags = (property: string, label: string): ReactNode => (
    <TagsInput
      label={label}
      placeholder="Type one, then Enter"
      style={spanning(4)}
      splitChars={[]}
      isDuplicate={(text, texts) => texts.includes(text)}
      value={asList(field[property]).map(asText)}
      onChange={(texts) => set(property, texts.length > 0 || property === "enum" ? texts : undefined)}
    />
  );
  const flag = (property: string, label: string): ReactNode => (
    <Checkbox
      label={label}
      checked={asText(field[property]).toLowerCase() === "true"}
      onChange={(event) => set(property, event.target.checked ? "true" : undefined)}
    />
  );
  const presets = asList(field.select ?? field.selector).map((option) => asText(asWritten(option).text));
  const choices = { Choice: asList(field.enum).map(asText), Preset: presets, "Yes or no": ["true", "false"] }[kind];
  const isList = "maxItems" in field || "minItems" in field;
  const setList = (list: boolean): void =>
    onChange(
      source
        .with([...path, "minItems"], list ? "1" : undefined)
        .with([...path, "maxItems"], list ? "10" : undefined)
        .with([...path, "default"], field.default && (list ? asList(field.default) : asList(field.default)[0])),
    );
  const keysOf = (fields: Plain[] | { key?: string }[]): string[] =>
    fields.map((other) => asText(asWritten(other).key)).filter((key) => key && key !== field.key);
  return (
    <Stack ref={reveal} style={{ scrollMarginBottom: 80 }} className="card" role="group" aria-label="The field's settings" gap="sm">
      <Group justify="space-between">
        <Title order={3}>{kind}</Title>
        <Button size="compact-sm" onClick={onRemove}>
          Remove
        </Button>
      </Group>
      <Problems problems={errors} />
      {kind === "Heading" ? (
        <TextInput {...input("header", "Heading", 4, "")} />
      ) : (
        <>
          <div className="columns" style={{ gap: "0.6rem" }}>
            <TextInput {...input("title", "Title", 2)} />
            <TextInput {...input("key", "Key", 1, "")} />
            <NativeSelect {...input("span", "Columns", 1)} data={["1", "2", "3", "4"]} />
            <Textarea {...input("description", "Description, in Markdown", 4)} autosize />
            {kind === "Choice" && tags("enum", "Choices")}
            {kind === "Record" && (
              <NativeSelect
                {...input("catalog", "Catalog", 2, "")}
                data={[...new Set([asText(field.catalog), ...catalogs.map(({ metadata }) => metadata.name)])]}
              />
            )}
            {kind !== "Password" &&
              kind !== "Record" &&
              kind !== "Object" &&
              (isList ? (
                tags("default", "Default")
              ) : choices ? (
                <NativeSelect {...input("default", "Default", 2)} data={[...new Set(["", ...choices, asText(field.default)])]} />
              ) : (
                <TextInput {...input("default", "Default", 2)} />
              ))}
            {kind === "Text" && <NativeSelect {...input("format", "Format", 2)} data={[{ value: "", label: "Any text" }, ...formats]} />}
            {kind === "Number" && (
              <>
                <TextInput {...input("min", "Least", 1)} />
                <TextInput {...input("max", "Most", 1)} />
              </>
            )}
            {(kind === "Text" || kind === "Password") && (
              <>
                <TextInput {...input("pattern", "Pattern (RE2)", 2)} />
                <TextInput {...input("minLength", "Shortest", 1)} />
                <TextInput {...input("maxLength", "Longest", 1)} />
              </>
            )}
            {isList && (
              <>
                <TextInput {...input("minItems", "Fewest items", 1, "")} />
                <TextInput {...input("maxItems", "Most items", 1, "")} />
              </>
            )}
          </div>
          <Group>
            {flag("optional", "Optional")}
            {flag("immutable", "Immutable")}
            {kind === "Record" ? flag("autoselect", "Autoselect") : kind !== "Object" && flag("unique", "Unique")}
            {!ofTemplate && flag("identifier", "Identifies the record")}
            {kind !== "Object" && <Checkbox label="A list" checked={isList} onChange={(event) => setList(event.target.checked)} />}
          </Group>
          {kind === "Preset" && (
            <Presets source={source} path={[...path, "selector" in field ? "selector" : "select"]} onChange={onChange} />
          )}
          {kind === "Record" && (
            <Conditions
              title="Offer only records where"
              source={source}
              path={[...path, "where"]}
              onChange={onChange}
              keys={keysOf(catalogs.find(({ metadata }) => metadata.name === field.catalog)?.spec.fields ?? [])}
            />
          )}
          <Conditions
            title="Ask only when"
            several
            source={source}
            path={[...path, "when"]}
            onChange={onChange}
            keys={keysOf(asList(source.at(path.slice(0, -1))))}
          />
        </>
      )}
    </Stack>
  );
}
