import type { ReactNode } from "react";
import ReactMarkdown from "react-markdown";

const allowed = ["p", "br", "em", "strong", "code", "pre", "ul", "ol", "li", "blockquote", "a"];

/** An author's description. HTML stays text, no image is loaded, and a link that would run a script leads nowhere. */
export function Markdown({ text }: { text: string }): ReactNode {
  return (
    <div className="markdown">
      <ReactMarkdown
        allowedElements={allowed}
        unwrapDisallowed
        components={{
          a: ({ href, children }) =>
            href ? (
              <a href={href} target="_blank" rel="noreferrer">
                {children}
              </a>
            ) : (
              children
            ),
        }}
      >
        {text}
      </ReactMarkdown>
    </div>
  );
}
