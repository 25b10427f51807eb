import { MultiSelect, Text } from "@mantine/core";
import type { ReactNode } from "react";

import type { Labelled } from "./Field";
import type { Entry, Value } from "./values";

interface RecordPickerProps extends Labelled {
  entry: Entry;
  names: string[];
  onChange: (value: Value) => void;
  onSearch: (text: string) => void;
}

/** Chooses records among those that the server offers, which does the searching. */
export function RecordPicker({ entry, names, onChange, onSearch, description, ...labelled }: RecordPickerProps): ReactNode {
  const offers = new Map(entry.offers?.map((offer) => [offer.name, offer]));
  const single = entry.maxItems === undefined;
  const lines = (entry.value ?? []).slice(0, 12).map((name) => (
    <div key={name}>
      <b>{name}</b> {offers.get(name)?.summary}{" "}
      {!names.includes(name) && (entry.origin === "autoselect" ? "(chosen for you)" : entry.origin !== "user" && `(${entry.origin})`)}
    </div>
  ));
  return (
    <MultiSelect
      {...labelled}
      description={
        <>
          {lines}
          {description}
        </>
      }
      placeholder={names.length > 0 ? undefined : entry.autoselect ? "Automatic, or search" : `Search ${entry.catalog}`}
      searchable
      hidePickedOptions
      filter={({ options }) => options}
      nothingFoundMessage={`No record of ${entry.catalog} fits`}
      data={[...offers.values()].map(({ name, holder }) => ({ value: name, label: name, disabled: !!holder }))}
      renderOption={({ option }) => {
        const offer = offers.get(option.value);
        return (
          <div>
            <Text fw={550}>{option.value}</Text>
            <Text size="xs" c="dimmed">
              {offer?.summary} {offer?.holder && `· held by ${offer.holder}`}
            </Text>
          </div>
        );
      }}
      comboboxProps={{ width: 320, position: "bottom-start" }}
      value={names}
      maxValues={entry.maxItems}
      onSearchChange={onSearch}
      onChange={(chosen) => onChange(single ? (chosen.at(-1) ?? "") : chosen.length === 0 && entry.autoselect ? "" : chosen)}
    />
  );
}
