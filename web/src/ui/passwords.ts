// Finds the passwords in what is typed, to keep them out of the browser's storage. It knows the usual shapes of those that the server masks.

/** The first group of each is the secret. */
const shapes = [
  /:\/\/[^\s/?#:"[]*:([^\s/?#"]+|\d*[^\d\s/?#@",;'{$][^\s@"]*)@/g, // A URL's password.
  /\b(?:https?|wss?|nats|rediss?):\/\/(?!git@)([^\s/?#:"'[{]+):?@/g, // A token in place of its user.
  /[?&;](?:(?:ssl)?password|passwd|pwd|(?:access_|private_)?token|api_?key|client_secret)=([^\s&;"]+)/gi,
  /\b(?:host|server|data source|dbname|user|user id|uid)=[^\n"]*? (?:password|pwd)=([^\s;"&]+)/gi,
  /:([^\s:]+)@(?:tcp[46]?|unix)\(/g, // MySQL.
  /jdbc:oracle:\w+:[^\s/@]+\/(\S+)@/gi,
];

/** Matches the server's mask, a template's action and a variable. */
const placeholder = /^'?(xxxxx'?$|\{\{|\$|%s$)/;

/** Tells if a text has a URL or a connection string with a password or a token. */
export function hasUrlPassword(text: string): boolean {
  return shapes.some((shape) => [...text.matchAll(shape)].some(([, password]) => !placeholder.test(password!)));
}
