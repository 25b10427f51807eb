import { ActionIcon, CloseButton, Group, Input, Stack } from "@mantine/core";
import { IconArrowUp, IconPlus } from "@tabler/icons-react";
import { type ReactNode, useId } from "react";

import type { Labelled } from "./Field";
import { type Entry, isStoredItem, type Item, type Typed, typedOf } from "./values";

interface ListFieldProps extends Labelled {
  entry: Entry;
  items: Item[];
  onChange: (items: Item[]) => void;
  /** Draws one item's input. */
  input: (props: Labelled & { typed: Typed; onChange: (typed: Typed) => void }) => ReactNode;
}

/** A list with an input for each item. A stored password is an item whose input is empty. */
export function ListField({ entry, items, onChange, input, ...labelled }: ListFieldProps): ReactNode {
  const id = useId();
  const { minItems = 0, maxItems = 0, title, storedItems } = entry;
  const inputFor = (item: Item, index: number): ReactNode =>
    input({
      "aria-label": `${title}, item ${index + 1}`,
      autoFocus: item === "" && index === items.length - 1,
      ...(isStoredItem(item) && { placeholder: `Stored password ${(storedItems ?? []).indexOf(item.id) + 1}` }),
      typed: typedOf(item),
      onChange: (text) => onChange(items.with(index, isStoredItem(item) ? { ...item, text } : text)),
    });
  return (
    <Input.Wrapper {...{ ...labelled, placeholder: undefined }} labelElement="div" labelProps={{ id }} role="group" aria-labelledby={id}>
      <Stack gap={6} mb={6}>
        {items.map((item, index) => (
          <Group key={index} gap={4} wrap="nowrap">
            <div style={{ flex: 1, minWidth: 0 }}>{inputFor(item, index)}</div>
            {items.length > 1 && (
              <CloseButton
                icon={<IconArrowUp size={16} />}
                aria-label={`Move item ${index + 1} of ${title} up`}
                disabled={index === 0}
                onClick={() => onChange(items.toSpliced(index - 1, 2, item, items[index - 1]!))}
              />
            )}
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
