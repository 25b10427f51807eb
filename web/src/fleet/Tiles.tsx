import { Flex, Group, Text, Tooltip, useComputedColorScheme } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useNavigate } from "@tanstack/react-router";
import { type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react";

import { count } from "../ui/text";
import { conditions } from "./condition";
import type { Row } from "./view";

/** Returns the colour that the styles give each condition in the present theme. */
function palette(): Map<string, string> {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = "var(--tone)";
  const colours = Object.entries(conditions).map(([condition, tone]) => {
    probe.dataset.tone = tone;
    return [condition, getComputedStyle(probe).color] as const;
  });
  probe.remove();
  return new Map(colours);
}

/** One tile a cluster. They are drawn, since ten thousand elements would not stay smooth; the table says the same in words. */
function Mosaic({ title, rows, pitch }: { title: string; rows: Row[]; pitch: number }): ReactNode {
  const { ref, width } = useElementSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [pointed, setPointed] = useState<number>();
  const [scheme, navigate] = [useComputedColorScheme(), useNavigate()];
  const across = Math.max(1, Math.floor(width / pitch));
  const height = width > 0 ? Math.ceil(rows.length / across) * pitch : 0;

  useEffect(() => {
    if (height === 0) return;
    const pen = Object.assign(canvas.current!, { width: width * devicePixelRatio, height: height * devicePixelRatio }).getContext("2d")!;
    const [colours, side] = [palette(), Math.round(pitch * 0.84)];
    pen.scale(devicePixelRatio, devicePixelRatio);
    rows.forEach((row, i) => {
      const [x, y] = [(i % across) * pitch, Math.floor(i / across) * pitch];
      if (row.condition !== rows[i - 1]?.condition) pen.fillStyle = colours.get(row.condition)!;
      if (pitch < 10) return pen.fillRect(x, y, side, side);
      pen.beginPath();
      pen.roundRect(x, y, side, side, side / 5);
      pen.fill();
    });
  }, [rows, pitch, across, width, height, scheme]);

  const indexAt = ({ nativeEvent: { offsetX, offsetY } }: MouseEvent): number =>
    offsetX < across * pitch ? Math.floor(offsetY / pitch) * across + Math.floor(offsetX / pitch) : -1;
  const row = rows[pointed ?? -1];
  const tally = [...Map.groupBy(rows, ({ condition }) => condition)].map(
    ([condition, some]) => `${some.length} ${condition.toLowerCase()}`,
  );
  return (
    <div ref={ref} style={{ flex: `${rows.length} 1 ${Math.max(160, (rows.length * pitch * pitch) / 170)}px`, minWidth: 0 }}>
      <Group gap="xs" mb={6} wrap="nowrap">
        <Text fw={600} truncate>
          {title}
        </Text>
        <Text c="dimmed" size="xs" style={{ whiteSpace: "nowrap" }}>
          {count(rows.length, "cluster")}
        </Text>
      </Group>
      <Tooltip.Floating label={row && `${row.name}: ${row.condition.toLowerCase()}`} disabled={!row}>
        <canvas
          ref={canvas}
          role="img"
          aria-label={`${title}: ${tally.join(", ")}`}
          style={{ display: "block", width: "100%", height, cursor: row && "pointer" }}
          onPointerMove={(event) => setPointed(indexAt(event))}
          onClick={(event) => {
            const name = rows[indexAt(event)]?.name;
            if (name) void navigate({ to: "/clusters/$name", params: { name } });
          }}
        />
      </Tooltip.Floating>
    </div>
  );
}

export function Tiles({ groups }: { groups: [string, Row[]][] }): ReactNode {
  const total = groups.reduce((sum, [, rows]) => sum + rows.length, 0);
  const pitch = Math.max(4, Math.min(30, Math.floor(Math.sqrt(160_000 / total))));
  return (
    <Flex wrap="wrap" gap="lg">
      {groups.map(([title, rows]) => (
        <Mosaic key={title} title={title} rows={rows} pitch={pitch} />
      ))}
    </Flex>
  );
}
