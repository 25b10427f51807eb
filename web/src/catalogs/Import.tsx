import { Button, FileInput, Group, Modal, NativeSelect, Stack, TagsInput, Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { type Api, pack } from "../api/client";
import { Review } from "../plans/Review";

const decimalMarks = [
  { value: "", label: "As the file shows" },
  { value: ".", label: "Point: 1,234.5" },
  { value: ",", label: "Comma: 1.234,5" },
];

/** The plan is the preview: it shows the records that a file adds and changes, and the clusters that those reach. */
export function Import({ catalog }: { catalog: string }): ReactNode {
  const [step, setStep] = useState<"choosing" | "reviewing">();
  const [file, setFile] = useState<File | null>(null);
  const [packed, setPacked] = useState<Api["File"]>();
  const [nameColumn, setNameColumn] = useState("");
  const [ignoreColumns, setIgnoreColumns] = useState<string[]>([]);
  const [encoding, setEncoding] = useState("");
  const [decimalMark, setDecimalMark] = useState("");
  // After a file is refused, the options stay for the next try.
  const [refused, setRefused] = useState(false);
  const close = (): void => setStep(undefined);

  function open(): void {
    choose(null);
    setStep("choosing");
    setRefused(false);
    if (refused) return;
    setNameColumn("");
    setIgnoreColumns([]);
    setEncoding("");
    setDecimalMark("");
  }

  function choose(chosen: File | null): void {
    setFile(chosen);
    setPacked(undefined);
    if (chosen) void pack(chosen).then(setPacked);
  }

  return (
    <>
      <Button onClick={open}>Import…</Button>
      <Modal opened={step === "choosing"} onClose={close} title={`Import into ${catalog}`}>
        <Stack>
          <Text c="dimmed">A record takes the place of the one with its name, and the others stay. You will see what changes first.</Text>
          <FileInput
            label="File"
            placeholder="Choose CSV, YAML or Commander's JSON"
            accept=".csv,.tsv,.txt,.yaml,.yml,.json"
            value={file}
            onChange={choose}
          />
          <TextInput
            label="The column that names the records"
            placeholder="name, or else the first unique field"
            value={nameColumn}
            onChange={(event) => setNameColumn(event.target.value)}
          />
          <TagsInput
            label="Columns to leave out"
            placeholder="A header or a number, then Enter"
            splitChars={[]}
            value={ignoreColumns}
            onChange={setIgnoreColumns}
          />
          <Group grow>
            <TextInput
              label="Encoding"
              placeholder="UTF-8, or such as windows-1252"
              value={encoding}
              onChange={(event) => setEncoding(event.target.value)}
            />
            <NativeSelect
              label="Decimal mark"
              data={decimalMarks}
              value={decimalMark}
              onChange={(event) => setDecimalMark(event.target.value)}
            />
          </Group>
          <Group justify="flex-end">
            <Button onClick={close}>Cancel</Button>
            <Button variant="filled" disabled={!packed} onClick={() => setStep("reviewing")}>
              Preview
            </Button>
          </Group>
        </Stack>
      </Modal>
      {step === "reviewing" && packed && (
        <Review
          title={`Import ${packed.name}`}
          verb="Import"
          change={{ records: { catalog, import: { ...packed, nameColumn, ignoreColumns, encoding, decimalMark } } }}
          onClose={close}
          onProblems={() => setRefused(true)}
          onReleased={() => undefined}
        />
      )}
    </>
  );
}
