import { Document, isMap, isScalar, LineCounter, parseDocument, visit } from "yaml";

/** What the text of an object's field says. Text with nothing but comments has neither. */
interface Read {
  object?: unknown;
  error?: { line: number; message: string };
}

const jsonNumber = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

/** Gives scalars the types that they have in a file: a key is text, and so is a number that JSON could not spell, such as 007. */
function retype(doc: Document): { offset: number; message: string } | undefined {
  let fault: ReturnType<typeof retype>;
  visit(doc, {
    Pair(_, { key }) {
      if (isScalar(key)) return;
      const offset = (key as { range?: number[] } | null)?.range?.[0] ?? 0;
      fault ??= { offset, message: 'a key must be text; put quotes around text that starts with "{"' };
    },
    Scalar(place, scalar) {
      const isNumber = typeof scalar.value === "number" || typeof scalar.value === "bigint";
      const isText =
        place === "key"
          ? typeof scalar.value !== "symbol"
          : isNumber && !(jsonNumber.test(scalar.source!) && Number.isFinite(Number(scalar.value)));
      if (isText) scalar.value = scalar.source;
    },
  });
  return fault;
}

export function readObject(text: string): Read {
  const lineCounter = new LineCounter();
  const doc = parseDocument(text, { intAsBigInt: true, merge: true, lineCounter, prettyErrors: false });
  const failed = (offset: number, message: string): Read => ({ error: { line: Math.max(1, lineCounter.linePos(offset).line), message } });
  const [mistake] = [...doc.errors, ...doc.warnings];
  if (mistake) return failed(mistake.pos[0], mistake.code === "MULTIPLE_DOCS" ? "give one document" : mistake.message);
  if (doc.contents === null || (isScalar(doc.contents) && doc.contents.value === null)) return {};
  if (!isMap(doc.contents)) return failed(doc.contents.range[0], "give a map, as in replicas: 2");
  const fault = retype(doc);
  if (fault) return failed(fault.offset, fault.message);
  try {
    const object: unknown = doc.toJS();
    JSON.stringify(object); // An alias may make it hold itself.
    return { object };
  } catch {
    return failed(0, "an alias leads nowhere, or is used too often");
  }
}

/** Returns text that readObject reads back the same. */
export function writeObject(object: unknown): string {
  const doc = new Document(object, { aliasDuplicateObjects: false });
  visit(doc, {
    Scalar(_, scalar) {
      if (scalar.value === "<<") scalar.type = "QUOTE_DOUBLE"; // Unquoted, it merges.
    },
  });
  return doc.toString({ lineWidth: 0 });
}
