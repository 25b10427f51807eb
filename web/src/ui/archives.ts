// A chart stands in its template as one long line of base64, which nobody wants to read or scroll past.

/** Finds the archives in a document's text. Every gzip file starts alike. */
export const archives = /(?<=\barchive"?: +["']?)H4sI[A-Za-z0-9+/]+=*/g;

export function sizeOf(base64: string): string {
  return `${Math.ceil((base64.length * 3) / 4 / 1024).toLocaleString("en")} KiB`;
}

export function standIn(base64: string): string {
  return `a chart of ${sizeOf(base64)}`;
}
