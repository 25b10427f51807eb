import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { Compartment, EditorState, type Extension, Prec, StateField, type Text, Transaction } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, placeholder, WidgetType } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";

import { type Api, draftName } from "../api/client";
import { styleNonce } from "../theme";
import { archives, standIn } from "./archives";

const panel = { background: "var(--faint)", color: "var(--mantine-color-text)", borderColor: "var(--line)" };

const look = [
  EditorView.theme({
    "&": { height: "62vh", border: "1px solid var(--line)", borderRadius: "0.5rem", overflow: "hidden", fontSize: "0.8rem" },
    "&.cm-focused": { outline: "2px solid var(--mantine-color-anchor)" },
    ".cm-scroller": { fontFamily: "var(--mantine-font-family-monospace)", lineHeight: "1.55" },
    ".cm-gutters": { ...panel, color: "var(--mantine-color-dimmed)" },
    ".cm-tooltip, .cm-panels": panel,
    ".cm-activeLine, .cm-activeLineGutter": { background: "#8881" },
    ".cm-selectionBackground": { background: "#4f9de055 !important" },
    ".cm-archive": { ...panel, border: "1px solid var(--line)", borderRadius: "0.25rem", padding: "0 0.4em" },
    ".cm-cursor": { borderColor: "var(--mantine-color-text)" },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--mantine-color-anchor)" },
      { tag: tags.string, color: "light-dark(#146c3f, #6fd8a0)" },
      { tag: [tags.comment, tags.meta], color: "var(--mantine-color-dimmed)" },
    ]),
  ),
];

class Archive extends WidgetType {
  constructor(readonly label: string) {
    super();
  }

  override eq(other: Archive): boolean {
    return other.label === this.label;
  }

  toDOM(): HTMLElement {
    return Object.assign(document.createElement("span"), { className: "cm-archive", textContent: this.label });
  }
}

function findArchives(doc: Text): DecorationSet {
  const fold = ({ 0: text, index }: RegExpExecArray) =>
    Decoration.replace({ widget: new Archive(standIn(text)) }).range(index, index + text.length);
  return Decoration.set([...doc.toString().matchAll(archives)].map(fold));
}

/** Shows each archive as one word, which is selected, copied and deleted whole. */
const foldedArchives = StateField.define<DecorationSet>({
  create: ({ doc }) => findArchives(doc),
  update: (found, { docChanged, newDoc }) => (docChanged ? findArchives(newDoc) : found),
  provide: (field) => [EditorView.decorations.from(field), EditorView.atomicRanges.of(({ state }) => state.field(field))],
});

interface YamlEditorProps {
  text: string;
  onChange: (text: string) => void;
  /** The server's, which are marked at their lines. */
  problems: Api["Problem"][] | null | undefined;
  /** Makes it one field of a form, which grows with its text. */
  field?: FieldOptions;
}

interface FieldOptions {
  label: string;
  /** The ID of its error, if it has one. */
  errorId?: string;
  placeholder?: string;
  readOnly: boolean;
}

const fieldLook = EditorView.theme({
  "&.cm-editor": { height: "auto", maxHeight: "24rem" },
  ".cm-content, .cm-gutter": { minHeight: "6rem" },
  ".cm-placeholder": { color: "var(--mantine-color-dimmed)" },
  "&:has([aria-invalid=true])": { borderColor: "var(--mantine-color-error)" },
});

function asField({ label, errorId, placeholder: hint, readOnly }: FieldOptions): Extension {
  const invalid: Record<string, string> = errorId ? { "aria-invalid": "true", "aria-describedby": errorId } : {};
  return [
    fieldLook,
    hint ? placeholder(hint) : [],
    EditorState.readOnly.of(readOnly),
    Prec.high(EditorView.contentAttributes.of({ "aria-label": label, ...invalid })),
  ];
}

export function YamlEditor({ text, onChange, problems, field }: YamlEditorProps): ReactNode {
  const [options] = useState(() => new Compartment());
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const typed = useEffectEvent((next: string) => next !== text && onChange(next));

  useEffect(() => {
    const editor = new EditorView({
      parent: host.current!,
      extensions: [
        basicSetup,
        yaml(),
        lintGutter(),
        look,
        options.of(foldedArchives),
        EditorView.lineWrapping,
        EditorView.cspNonce.of(styleNonce),
        EditorView.contentAttributes.of({ "aria-label": "YAML", tabindex: "0" }),
        EditorView.updateListener.of((update) => update.docChanged && typed(update.state.doc.toString())),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [options]);

  const { label, errorId, placeholder, readOnly = false } = field ?? {};
  useEffect(() => {
    if (label) view.current!.dispatch({ effects: options.reconfigure(asField({ label, errorId, placeholder, readOnly })) });
  }, [options, label, errorId, placeholder, readOnly]);

  useEffect(() => {
    const editor = view.current!;
    const { doc } = editor.state;
    if (doc.toString() !== text)
      editor.dispatch({ changes: { from: 0, to: doc.length, insert: text }, annotations: Transaction.addToHistory.of(doc.length > 0) });
  }, [text]);

  useEffect(() => {
    const editor = view.current!;
    const { doc } = editor.state;
    const marks = (problems ?? [])
      .filter(({ file, line }) => file === draftName && line > 0)
      .map(({ line, message, warning }): Diagnostic => {
        const { from, to, text } = doc.line(Math.min(line, doc.lines));
        return { from: from + text.length - text.trimStart().length, to, message, severity: warning ? "warning" : "error" };
      });
    editor.dispatch(setDiagnostics(editor.state, marks));
  }, [problems]);

  return <div ref={host} />;
}
