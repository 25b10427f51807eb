export const roles = Object.entries({
  viewer: "reads",
  operator: "creates and changes clusters",
  author: "also publishes templates and catalogs",
  approver: "approves plans",
  admin: "does everything",
  policy: "also sets policies and labels",
  emergency: "also skips the waves",
  reveal: "also sees secrets and makes agent tokens",
}).map(([value, text]) => ({ value, label: `${value}: ${text}` }));
