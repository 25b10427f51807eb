import {
  closestCenter,
  type CollisionDetection,
  DndContext,
  type DragEndEvent,
  KeyboardSensor,
  PointerSensor,
  pointerWithin,
  useDraggable,
  useDroppable,
  useSensor,
  useSensors,
} from "@dnd-kit/core";
import { SortableContext, sortableKeyboardCoordinates, useSortable } from "@dnd-kit/sortable";
import { CSS } from "@dnd-kit/utilities";
import { Button, Group, Stack, Text, UnstyledButton } from "@mantine/core";
import { IconGripVertical } from "@tabler/icons-react";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { spanning } from "../form/Form";
import { asList, asText, asWritten, fresh, type Kind, kindOf, kinds, type Written } from "./kinds";
import { Settings } from "./Settings";
import type { Path, Source } from "./source";

interface BuilderProps {
  source: Source;
  path: Path;
  problems: Api["Problem"][];
  onChange: (source: Source) => void;
}

const end = "the end";
const place = (index: number): string => `place-${index + 1}`;

// Fields differ in width, so the one under the pointer is meant. The keyboard has no pointer.
const collide: CollisionDetection = (drag) => (drag.pointerCoordinates ? pointerWithin(drag) : closestCenter(drag));

/** Lays a form out by dragging. All of it can be done by clicking, or with the keyboard, too. */
export function Builder({ source, path, problems, onChange }: BuilderProps): ReactNode {
  const fields = asList(source.at(path)).map(asWritten);
  const [chosen, setChosen] = useState<number>();
  const [removal, setRemoval] = useState<{ before: Source; after: string }>();
  const sensors = useSensors(
    useSensor(PointerSensor, { activationConstraint: { distance: 5 } }),
    useSensor(KeyboardSensor, { coordinateGetter: sortableKeyboardCoordinates }),
  );
  const places = fields.map((_, index) => place(index));
  const ofTemplate = path.at(-1) === "parameters";

  function add(kind: Kind, index: number): void {
    onChange(source.inserted(path, index, fresh(kind, fields)));
    setChosen(index);
  }

  function drop({ active, over }: DragEndEvent): void {
    if (!over) return;
    const [from, to] = [places.indexOf(active.id as string), over.id === end ? fields.length : places.indexOf(over.id as string)];
    if (from < 0)
      return add(
        kinds.find(({ name }) => name === active.id)!,
        to,
      );
    onChange(source.moved(path, from, to));
    setChosen(Math.min(to, fields.length - 1));
    document.getElementById(place(Math.min(to, fields.length - 1)))?.focus(); // The focus follows the field to its new place.
  }

  const errorsIn = (index: number): Api["Problem"][] => {
    const [first, last] = source.linesOf([...path, index]);
    return problems.filter(({ line, warning }) => !warning && line >= first && line <= last);
  };
  return (
    <Stack>
      <DndContext accessibility={{ restoreFocus: false }} sensors={sensors} collisionDetection={collide} onDragEnd={drop}>
        <Group gap={6} role="group" aria-label="Add a field">
          {kinds
            .filter(({ name }) => ofTemplate || (name !== "Record" && name !== "Object"))
            .map((kind) => (
              <Sample key={kind.name} kind={kind} onClick={() => add(kind, fields.length)} />
            ))}
        </Group>
        <SortableContext items={places} strategy={() => null}>
          <div className="columns" style={{ gap: "0.5rem" }} role="list" aria-label="Fields">
            {fields.map((field, index) => (
              <Piece
                key={index}
                id={place(index)}
                field={field}
                chosen={index === chosen}
                faulty={errorsIn(index).length > 0}
                onChoose={() => setChosen(index)}
              />
            ))}
          </div>
        </SortableContext>
        <End />
      </DndContext>
      {removal?.after === source.text && (
        <Button autoFocus mr="auto" onClick={() => onChange(removal.before)}>
          Put the field back
        </Button>
      )}
      {chosen !== undefined && fields[chosen] && (
        <Settings
          key={chosen}
          source={source}
          path={[...path, chosen]}
          ofTemplate={ofTemplate}
          errors={errorsIn(chosen)}
          onChange={onChange}
          onRemove={() => {
            const after = source.with([...path, chosen], undefined);
            setRemoval({ before: source, after: after.text });
            onChange(after);
            setChosen(undefined);
          }}
        />
      )}
    </Stack>
  );
}

function Sample({ kind, onClick }: { kind: Kind; onClick: () => void }): ReactNode {
  const { setNodeRef, listeners, transform } = useDraggable({ id: kind.name });
  const style = { transform: CSS.Translate.toString(transform), zIndex: transform ? 10 : undefined };
  return (
    <Button
      ref={setNodeRef}
      size="xs"
      px={8}
      fw={500}
      style={style}
      leftSection={<kind.icon size={15} />}
      {...{ onPointerDown: listeners?.onPointerDown as () => void }}
      onClick={onClick}
    >
      {kind.name}
    </Button>
  );
}

function Piece({
  id,
  field,
  chosen,
  faulty,
  onChoose,
}: {
  id: string;
  field: Written;
  chosen: boolean;
  faulty: boolean;
  onChoose: () => void;
}): ReactNode {
  const { setNodeRef, setActivatorNodeRef, attributes, listeners, transform, isDragging, isOver } = useSortable({
    id,
    animateLayoutChanges: () => false,
  });
  const { name } = kindOf(field);
  const title = asText(field.header ?? field.title ?? field.key) || "(no title)";
  const span = name === "Heading" ? 4 : Math.min(4, Number(field.span) || 1);
  const style = { ...spanning(span), transform: CSS.Translate.toString(transform), zIndex: isDragging ? 10 : undefined };
  return (
    <div
      ref={setNodeRef}
      role="listitem"
      className="piece"
      style={style}
      data-chosen={chosen}
      data-faulty={faulty}
      data-over={isOver && !isDragging}
    >
      <UnstyledButton ref={setActivatorNodeRef} id={id} className="grip" {...attributes} {...listeners} aria-label={`Move ${title}`}>
        <IconGripVertical size={16} />
      </UnstyledButton>
      <UnstyledButton aria-pressed={chosen} onClick={onChoose}>
        <Text fw={600} truncate>
          {title}
        </Text>
        <Text size="xs" c={faulty ? "var(--mantine-color-error)" : "dimmed"} truncate>
          {[faulty && "Has an error", name, asText(field.key), field.maxItems && "list", field.when && "conditional"]
            .filter(Boolean)
            .join(" · ")}
        </Text>
      </UnstyledButton>
    </div>
  );
}

function End(): ReactNode {
  const { setNodeRef, isOver } = useDroppable({ id: end });
  return (
    <div ref={setNodeRef} className="drop" data-over={isOver}>
      Drag a kind of field here, or click it. Click a field to set it up.
    </div>
  );
}
