import { ActionIcon, Anchor, CloseButton, Group, Input, MultiSelect, Select, Stack, Textarea, TextInput } from "@mantine/core";
import { IconLock, IconPlus } from "@tabler/icons-react";
import { type ReactNode, useId } from "react";

import { Markdown } from "./Markdown";
import { Password } from "./Password";
import { RecordPicker } from "./RecordPicker";
import { type Entry, isKept, textsOf, type Value } from "./values";

interface FieldProps {
  entry: Entry;
  value: Value | undefined;
  error: string | undefined;
  onChange: (value: Value) => void;
  onSearch: (text: string) => void;
}

/** What every control hands to its input. */
export interface Labelled {
  label?: string;
  "aria-label"?: string;
  description?: ReactNode;
  descriptionProps?: { component: "div" };
  error?: string;
  withAsterisk?: boolean;
  placeholder?: string;
  autoFocus?: boolean;
}

const examples: Record<string, string> = {
  "date-time": "2030-01-31T09:00:00Z",
  url: "https://example.org",
  email: "name@example.org",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  cidr: "192.0.2.0/24",
  hostname: "host.example.org",
};

const truths = [
  { value: "true", label: "Yes" },
  { value: "false", label: "No" },
];

/** What stands in an empty input: the value in force, or else what would fit. */
function hint({ origin, value, control, format, min, max }: Entry): string | undefined {
  const texts = value?.map((text) => (control === "boolean" && truths.find((truth) => truth.value === text)?.label) || text);
  if (origin && origin !== "user" && (texts?.length || control === "password")) return `${texts?.join(", ") ?? "••••••••"} (${origin})`;
  if (min || max) return min && max ? `${min} to ${max}` : min ? `at least ${min}` : `at most ${max}`;
  return format && examples[format] && `as in ${examples[format]}`;
}

export function Field({ entry, value, error, onChange, onSearch }: FieldProps): ReactNode {
  const note = entry.locked ? "This cannot be changed." : entry.immutable ? "This cannot be changed later." : "";
  const labelled: Labelled = {
    label: entry.title,
    description: (entry.description || note) && (
      <>
        {entry.description && <Markdown text={entry.description} />}
        {note}
      </>
    ),
    descriptionProps: { component: "div" },
    error,
    withAsterisk: entry.required && !entry.locked,
    placeholder: hint(entry),
  };
  if (entry.locked) {
    const summary = (name: string): string =>
      [name, entry.offers?.find((offer) => offer.name === name)?.summary].filter(Boolean).join(" · ");
    return (
      <TextInput
        {...labelled}
        readOnly
        variant="filled"
        rightSection={<IconLock size={15} />}
        value={entry.value?.map(summary).join(", ") ?? "••••••••"}
      />
    );
  }
  if (entry.stored) {
    // An input that is left empty keeps the stored password. Removing that is a choice of its own.
    const kept = isKept(value);
    const other = (!kept || !entry.required) && (
      <div>
        <Anchor component="button" type="button" size="xs" onClick={() => onChange(kept ? "" : { keep: true })}>
          {kept ? "Remove the stored one" : "Keep the stored one"}
        </Anchor>
      </div>
    );
    labelled.description = (
      <>
        {other}
        {labelled.description}
      </>
    );
    labelled.placeholder = kept ? "Stored; type to replace it" : "It will be removed";
    if (entry.maxItems === undefined)
      return <Password {...labelled} text={textsOf(value)[0] ?? ""} onChange={(text) => onChange(text || { keep: true })} />;
  }
  if (entry.control === "record")
    return <RecordPicker {...labelled} entry={entry} names={textsOf(value)} onChange={onChange} onSearch={onSearch} />;
  if (entry.maxItems === undefined) return <One {...labelled} entry={entry} text={textsOf(value)[0] ?? ""} onChange={onChange} />;
  // A list that nobody has touched starts from its default.
  const items = Array.isArray(value) ? value : entry.origin === "user" ? [] : (entry.value ?? []);
  if (entry.choices)
    return (
      <MultiSelect
        {...labelled}
        placeholder={undefined}
        searchable
        data={entry.choices}
        value={items}
        maxValues={entry.maxItems}
        onChange={onChange}
      />
    );
  return <Many {...labelled} entry={entry} items={items} onChange={onChange} />;
}

function One({
  entry,
  text,
  onChange,
  ...labelled
}: Labelled & { entry: Entry; text: string; onChange: (text: string) => void }): ReactNode {
  if (entry.control === "password") return <Password {...labelled} text={text} onChange={onChange} />;
  if (entry.control === "boolean" || entry.choices) {
    const data = entry.control === "boolean" ? truths : entry.choices!;
    return (
      <Select
        {...labelled}
        data={data}
        value={text || null}
        onChange={(choice) => onChange(choice ?? "")}
        searchable={data.length > 8}
        clearable={!entry.required}
        allowDeselect={false}
        clearButtonProps={{ "aria-label": `Clear ${entry.title}` }}
      />
    );
  }
  if (entry.control === "number" || entry.format) {
    return (
      <TextInput
        {...labelled}
        inputMode={entry.control === "number" ? "decimal" : undefined}
        value={text}
        onChange={(event) => onChange(event.target.value)}
      />
    );
  }
  // Text may have several lines, such as a certificate: pasted, or with Shift and Enter.
  return (
    <Textarea
      {...labelled}
      autosize
      maxRows={10}
      value={text}
      onChange={(event) => onChange(event.target.value)}
      onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && event.preventDefault()}
    />
  );
}

function Many({
  entry,
  items,
  onChange,
  ...labelled
}: Labelled & { entry: Entry; items: string[]; onChange: (items: string[]) => void }): ReactNode {
  const id = useId();
  const { minItems = 0, maxItems = 0, title } = entry;
  return (
    <Input.Wrapper {...{ ...labelled, placeholder: undefined }} labelElement="div" labelProps={{ id }} role="group" aria-labelledby={id}>
      <Stack gap={6} mb={6}>
        {items.map((text, index) => (
          <Group key={index} gap={4} wrap="nowrap">
            <div style={{ flex: 1, minWidth: 0 }}>
              <One
                aria-label={`${title}, item ${index + 1}`}
                autoFocus={text === "" && index === items.length - 1}
                placeholder={hint({ ...entry, origin: undefined })}
                entry={entry}
                text={text}
                onChange={(next) => onChange(items.with(index, next))}
              />
            </div>
            <CloseButton aria-label={`Remove item ${index + 1} of ${title}`} onClick={() => onChange(items.toSpliced(index, 1))} />
          </Group>
        ))}
        <Group gap="xs" mih={items.length === 0 ? 36 : undefined}>
          <ActionIcon
            variant="default"
            aria-label={`Add to ${title}`}
            disabled={items.length >= maxItems}
            onClick={() => onChange([...items, ""])}
          >
            <IconPlus size={16} />
          </ActionIcon>
          <span className="dim">
            {entry.stored && items.length === 0
              ? `${labelled.placeholder}.`
              : minItems === maxItems
                ? `exactly ${minItems}`
                : `${minItems} to ${maxItems}`}
          </span>
        </Group>
      </Stack>
    </Input.Wrapper>
  );
}
