import { expect, test } from "@playwright/test";

import { Source } from "../src/builder/source";

const path = ["spec", "parameters"];

test("the builder's edits leave the rest of the YAML as it was written", () => {
  const text = `# About it
spec:
  parameters:
    - {key: a, enum: [1.30, NO, 007, "true"], max: 9007199254740993} # Mind this
    # And this
    - key: b
      title: &t 'B' # Short
      description: *t
  groups:
    - body: |+
        a:   {{ .a }}
        \tb

`;
  const source = new Source(text);
  expect(source.moved(path, 0, 1).moved(path, 1, 0).text).toBe(text);
  expect(source.with([...path, 1, "title"], "C").text).toBe(text.replace("'B'", "C"));
  expect(source.linesOf([...path, 1])).toEqual([6, 8]);
});

test("a preset's value comes back from its input as it was", () => {
  for (const value of ["{a: 1.30}", "\n    cpu: 2 # cores\n    file: |\n      a\n      b\n", "|\n    one\n    two\n"]) {
    const [source, place] = [new Source(`option:\n  value: ${value}`), ["option", "value"]];
    expect(source.withInline(place, source.inlineAt(place)).at(place)).toEqual(source.at(place));
  }
});

test("whatever is typed into the builder stays text", () => {
  for (const start of ["spec:\n  parameters:\n", "spec: {parameters: []}", "spec: {parameters: [{key: b}]}", "kind: Template"]) {
    for (const typed of ["a: b", "- x", "null", "", " a ", "#", "*a", "{{ .a }}", "a\nb\n", "a, b]", `'"`]) {
      const source = new Source(start)
        .inserted(path, 0, { key: "a" })
        .with([...path, 0, "when", "x"], [typed])
        .with([...path, 0, "title"], typed);
      expect(source.at([...path, 0]), source.text).toEqual({ key: "a", when: { x: [typed] }, title: typed });
      expect(source.text).not.toMatch(/title: (null)?$/m);
    }
  }
});
