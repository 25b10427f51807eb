import { Anchor, MultiSelect, Select, Textarea, TextInput } from "@mantine/core";
import { IconLock } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { ListField } from "./ListField";
import { Markdown } from "./Markdown";
import { ObjectField } from "./ObjectField";
import { Password } from "./Password";
import { RecordPicker } from "./RecordPicker";
import { type Entry, inputOf, isKept, type Item, storedItem, textOf, textsOf, type Typed, type Value } from "./values";

interface FieldProps {
  entry: Entry;
  value: Value | undefined;
  /** The value is the user's edit, not the stored one. */
  edited: boolean;
  error: string | undefined;
  onChange: (value: Value) => void;
  /** Takes the edit back. */
  onRevert: () => void;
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

/** Returns the items that a list shows. One that nobody has touched starts from its default. */
function itemsOf(entry: Entry, value: Value | undefined): Item[] {
  if (Array.isArray(value)) return value;
  if (isKept(value)) return (entry.storedItems ?? []).map((id, index) => ({ ...storedItem(id), text: value.references?.[index] }));
  return entry.origin === "user" ? [] : (entry.value ?? []);
}

/** Returns the records that a picker shows as chosen. An untouched list has all that the cluster holds, so adding one evicts none. */
function recordsOf(entry: Entry, value: Value | undefined, edited: boolean): string[] {
  const named = textsOf(value);
  if (edited || entry.maxItems === undefined || entry.origin === "user") return named;
  return (entry.value ?? named).filter((name) => entry.origin !== "autoselect" || named.includes(name) || entry.held?.includes(name));
}

export function Field({ entry, value, edited, error, onChange, onRevert, onSearch }: FieldProps): ReactNode {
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
  if (entry.control === "object")
    return <ObjectField {...labelled} entry={entry} text={textsOf(value)[0] ?? ""} onChange={(yaml) => onChange({ yaml })} />;
  if (entry.locked) {
    const summary = (name: string): string =>
      [name, entry.offers?.find((offer) => offer.name === name)?.summary].filter(Boolean).join(" · ");
    const references = isKept(value) ? value.references?.map((item) => item?.fromVault ?? "••••••••") : undefined;
    const texts = entry.control === "password" ? references : edited ? textsOf(value) : entry.value;
    return (
      <>
        <TextInput
          {...labelled}
          readOnly
          variant="filled"
          rightSection={<IconLock size={15} />}
          value={texts?.map(summary).join(", ") ?? "••••••••"}
        />
        {edited && (
          <Anchor component="button" type="button" size="xs" aria-label={`Use the stored value of ${entry.title}`} onClick={onRevert}>
            Use the stored value
          </Anchor>
        )}
      </>
    );
  }
  if (entry.stored) {
    // An input that is left empty keeps the stored password. Removing that is a choice of its own.
    const kept = isKept(value);
    const isList = entry.maxItems !== undefined;
    const other = (!kept || !entry.required) && (
      <div>
        <Anchor component="button" type="button" size="xs" onClick={() => onChange(kept ? "" : { keep: true })}>
          {kept ? `Remove the stored ${isList ? "list" : "one"}` : isList ? "Undo the changes to this list" : "Keep the stored one"}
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
    if (!isList) return <Password {...labelled} typed={inputOf(value)} onChange={(typed) => onChange(typed || { keep: true })} />;
  }
  if (entry.control === "record")
    return <RecordPicker {...labelled} entry={entry} names={recordsOf(entry, value, edited)} onChange={onChange} onSearch={onSearch} />;
  if (entry.maxItems === undefined) return <One {...labelled} entry={entry} typed={inputOf(value)} onChange={onChange} />;
  const items = itemsOf(entry, value);
  if (entry.choices)
    return (
      <MultiSelect
        {...labelled}
        placeholder={undefined}
        searchable
        data={entry.choices}
        value={textsOf(items)}
        maxValues={entry.maxItems}
        onChange={onChange}
      />
    );
  const placeholder = hint({ ...entry, origin: undefined });
  return (
    <ListField
      {...labelled}
      entry={entry}
      items={items}
      onChange={onChange}
      input={(props) => <One placeholder={placeholder} entry={entry} {...props} />}
    />
  );
}

function One({
  entry,
  typed,
  onChange,
  ...labelled
}: Labelled & { entry: Entry; typed: Typed; onChange: (typed: Typed) => void }): ReactNode {
  if (entry.control === "password") return <Password {...labelled} typed={typed} onChange={onChange} />;
  const text = textOf(typed);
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
