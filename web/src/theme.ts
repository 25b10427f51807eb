import { Button, createTheme, type CSSVariablesResolver, Input, Modal, Paper, Tabs } from "@mantine/core";

/** The content security policy lets in only the style elements that carry this. */
export const styleNonce = document.querySelector<HTMLElement>("meta[name=style-nonce]")?.nonce ?? "";

export const theme = createTheme({
  primaryColor: "sea",
  primaryShade: 7,
  colors: {
    sea: ["#eaf4fc", "#d3e7f8", "#a6cef1", "#79b8ee", "#4f9de0", "#2f86d0", "#1a73bd", "#0f62a8", "#0b528e", "#084273"],
    red: ["#fdeeee", "#fad9d9", "#f5b3b3", "#f59292", "#ec6a6a", "#e04848", "#d13232", "#c02626", "#a31d1d", "#831616"],
    dark: ["#dfe5ec", "#bcc6d2", "#9aa7b6", "#6b7888", "#333e4c", "#283240", "#1f2834", "#171f29", "#11171f", "#0c1117"],
  },
  defaultRadius: "md",
  cursorType: "pointer",
  respectReducedMotion: true,
  headings: { fontWeight: "650", sizes: { h1: { fontSize: "1.45rem" }, h2: { fontSize: "1.05rem" }, h3: { fontSize: "0.925rem" } } },
  fontSizes: { md: "0.875rem" },
  components: {
    Button: Button.extend({ defaultProps: { variant: "default" } }),
    InputWrapper: Input.Wrapper.extend({ defaultProps: { inputWrapperOrder: ["label", "input", "error", "description"] } }),
    Modal: Modal.extend({ defaultProps: { closeButtonProps: { "aria-label": "Close" }, transitionProps: { duration: 0 }, padding: "lg" } }),
    Paper: Paper.extend({ defaultProps: { radius: "md" } }),
    Tabs: Tabs.extend({ defaultProps: { keepMounted: false } }),
  },
});

/** Mantine's greys and reds for text are too faint to read. */
export const colours: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--mantine-color-text": "#18222e",
    "--mantine-color-dimmed": "#566373",
    "--mantine-color-placeholder": "#667382",
    "--mantine-color-error": "#b42020",
    "--mantine-color-anchor": "#0f62a8",
  },
  dark: {
    "--mantine-color-dimmed": "#9aa7b6",
    "--mantine-color-placeholder": "#8d9aa9",
    "--mantine-color-error": "#f59292",
    "--mantine-color-anchor": "#79b8ee",
  },
});
