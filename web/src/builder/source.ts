import { type Document, isCollection, isMap, isNode, isScalar, isSeq, parseDocument, Scalar, visit, YAMLSeq } from "yaml";

export type Path = (string | number)[];

/** YAML in which every scalar is the text that was typed. */
export type Plain = string | Plain[] | { [key: string]: Plain };

// With no schema, 1.30 and 007 come through an edit as they were written. The server reads each by its field's type.
const parse = (text: string): Document => parseDocument(text, { schema: "failsafe" });

/** A document's text, and edits to it that leave its comments and quotes alone. It judges nothing: the server does. */
export class Source {
  private readonly doc: Document;

  constructor(readonly text: string) {
    this.doc = parse(text);
  }

  /** Only a map that is well-formed can be edited. */
  get readable(): boolean {
    return this.doc.errors.length === 0 && isMap(this.doc.contents);
  }

  /** The text as any edit would lay it out. */
  get formatted(): string {
    return this.edit(() => undefined).text;
  }

  at(path: Path): Plain | undefined {
    const node = this.doc.getIn(path, true);
    try {
      return isNode(node) ? (node.toJS(this.doc) as Plain) : undefined;
    } catch {
      return undefined; // An alias leads nowhere, which the server reports.
    }
  }

  textAt(path: Path): string {
    const value = this.at(path);
    return typeof value === "string" ? value : "";
  }

  /** Returns a value as YAML, on one line if it can be. */
  inlineAt(path: Path): string {
    const [node, line] = [this.doc.getIn(path, true), parse("")];
    if (!isNode(node)) return "";
    line.contents = node.clone() as typeof node;
    if (isCollection(line.contents)) line.contents.flow = true;
    return line.toString({ lineWidth: 0, flowCollectionPadding: false, verifyAliasOrder: false }).replace(/^([^\n]*)\n$/, "$1");
  }

  /** Returns the first and last line of a value. */
  linesOf(path: Path): [number, number] {
    const node = this.doc.getIn(path, true);
    const line = (offset: number): number => this.text.slice(0, offset).trimEnd().split("\n").length;
    return isNode(node) && node.range ? [line(node.range[0] + 1), line(node.range[1])] : [0, 0];
  }

  /** Sets a value, or takes it out. */
  with(path: Path, value: Plain | undefined): Source {
    return this.edit((doc) => {
      if (value !== undefined) this.set(doc, path, this.nodeOf(value));
      else if (doc.hasIn(path)) doc.deleteIn(path);
    });
  }

  /** Sets a value to what some YAML says, or to that text if it is not YAML. */
  withInline(path: Path, yaml: string): Source {
    const { errors, contents } = parse(yaml);
    return this.edit((doc) => this.set(doc, path, errors.length === 0 && contents ? contents : this.nodeOf(yaml)));
  }

  inserted(path: Path, index: number, value: Plain): Source {
    return this.edit((doc) => this.list(doc, path).items.splice(index, 0, this.nodeOf(value)));
  }

  moved(path: Path, from: number, to: number): Source {
    return this.edit((doc) => {
      const { items } = this.list(doc, path);
      items.splice(to, 0, ...items.splice(from, 1));
    });
  }

  private set(doc: Document, path: Path, node: unknown): void {
    for (let depth = 1; depth < path.length; depth++) {
      const parent = path.slice(0, depth);
      if (isScalar(doc.getIn(parent, true))) doc.deleteIn(parent); // A key with nothing after it.
    }
    const old = doc.getIn(path, true);
    if (isNode(old) && isNode(node)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
    if (isScalar(old) && isScalar(node)) Object.assign(node, { anchor: old.anchor });
    doc.setIn(path, node);
  }

  private list(doc: Document, path: Path): YAMLSeq {
    if (!isSeq(doc.getIn(path))) this.set(doc, path, new YAMLSeq());
    const list = doc.getIn(path) as YAMLSeq;
    const first = list.items[0]; // The parser gives its comment to the list.
    if (isNode(first) && list.commentBefore) [first.commentBefore, list.commentBefore] = [list.commentBefore, undefined];
    list.flow &&= list.items.length > 0;
    return list;
  }

  private nodeOf(value: Plain): unknown {
    const node = this.doc.createNode(value);
    visit(node, {
      Scalar(_, scalar) {
        if (/^(|~|null|Null|NULL|<<)$/.test(scalar.value as string)) scalar.type = Scalar.QUOTE_DOUBLE; // Unquoted, these are no text.
      },
    });
    return node;
  }

  private edit(change: (doc: Document) => void): Source {
    const doc = this.doc.clone();
    change(doc);
    return new Source(doc.toString({ lineWidth: 0, flowCollectionPadding: false, verifyAliasOrder: false }));
  }
}
