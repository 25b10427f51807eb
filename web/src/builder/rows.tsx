import { Button, CloseButton, Group, NativeSelect, Stack, TagsInput, Text, Textarea, TextInput } from "@mantine/core";
import type { ReactNode } from "react";

import { asList, asText, asWritten } from "./kinds";
import type { Editing } from "./Settings";

/** A map from other fields to the values that they must have. */
export function Conditions({
  title,
  keys,
  several,
  source,
  path,
  onChange,
}: Editing & { title: string; keys: string[]; several?: boolean }): ReactNode {
  const rows = Object.entries(asWritten(source.at(path)));
  const unused = [...new Set(keys)].filter((key) => !rows.some(([used]) => used === key));
  if (rows.length + unused.length === 0) return null;
  return (
    <Stack gap={6}>
      <Group gap="xs">
        <Text fw={600}>{title}</Text>
        {unused.length > 0 && (
          <NativeSelect
            size="xs"
            aria-label={title}
            value=""
            data={[{ value: "", label: "Add a field…" }, ...unused]}
            onChange={(event) => onChange(source.with([...path, event.target.value], several ? [] : ""))}
          />
        )}
      </Group>
      {rows.map(([key, value]) => {
        const input = { "aria-label": `${key} is`, flex: 1 };
        return (
          <Group key={key} gap="xs" wrap="nowrap">
            <span>
              <code>{key}</code> is
            </span>
            {several ? (
              <TagsInput
                {...input}
                placeholder="A value, then Enter"
                splitChars={[]}
                value={asList(value).map(asText)}
                onChange={(texts) => onChange(source.with([...path, key], texts.length === 1 ? texts[0] : texts))}
              />
            ) : (
              <TextInput
                {...input}
                placeholder="A value, or {{ .key }}"
                value={asText(value)}
                onChange={(event) => onChange(source.with([...path, key], event.target.value))}
              />
            )}
            <CloseButton
              aria-label={`Remove the condition on ${key}`}
              onClick={() => onChange(source.with(rows.length > 1 ? [...path, key] : path, undefined))}
            />
          </Group>
        );
      })}
    </Stack>
  );
}

/** Choices with a text for people and a value for the template. A value is taken when its input is left, since half of one is not YAML. */
export function Presets({ source, path, onChange }: Editing): ReactNode {
  const options = asList(source.at(path)).map(asWritten);
  return (
    <Stack gap={6} align="stretch">
      <Text fw={600}>What people see, and the YAML that the template gets</Text>
      {options.map((option, index) => {
        const [place, yaml] = [[...path, index, "value"], source.inlineAt([...path, index, "value"])];
        return (
          <Group key={index} gap="xs" wrap="nowrap">
            <TextInput
              aria-label={`Text ${index + 1}`}
              flex={1}
              value={asText(option.text)}
              onChange={(event) => onChange(source.with([...path, index, "text"], event.target.value))}
            />
            <Textarea
              autosize
              key={yaml}
              aria-label={`Value ${index + 1}`}
              flex={2}
              defaultValue={yaml}
              onBlur={(event) => event.target.value !== yaml && onChange(source.withInline(place, event.target.value))}
            />
            <CloseButton aria-label={`Remove preset ${index + 1}`} onClick={() => onChange(source.with([...path, index], undefined))} />
          </Group>
        );
      })}
      <Button
        size="compact-sm"
        mr="auto"
        onClick={() => onChange(source.inserted(path, options.length, { text: `Preset ${options.length + 1}`, value: {} }))}
      >
        Add a preset
      </Button>
    </Stack>
  );
}
