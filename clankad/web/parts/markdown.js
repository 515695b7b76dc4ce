// Markdown as elements. HTML in it stays text, and a picture becomes a link that nobody has followed.
import markdownIt from "markdown-it";
import { h } from "preact";
import { useMemo } from "preact/hooks";
import { html } from "../lib/html.js";

const parser = markdownIt({ html: false, breaks: true });
parser.validateLink = (/** @type {string} */ url) => /^(https?:\/\/|mailto:)/i.test(url);
/** @typedef {ReturnType<typeof parser.parse>[number]} Token */

/** @param {unknown} href @param {Child} children */
const link = (href, children) =>
  html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${children}</a>`;

/** @param {Token} token @returns {Child} */
function leaf(token) {
  if (token.type === "image") return link(token.attrGet("src"), `[picture: ${token.content || "not loaded"}]`);
  if (token.children) return elements(token.children);
  if (token.tag === "br" || token.tag === "hr") return h(token.tag, null);
  if (token.tag !== "code") return token.content;
  const code = html`<code>${token.content}</code>`;
  return token.block ? html`<pre tabindex="0">${code}</pre>` : code;
}

/** @param {Token} token @param {Child[]} children */
function branch(token, children) {
  if (token.hidden) return children;
  if (token.tag === "a") return link(token.attrGet("href"), children);
  // A reply's headings are not the page's.
  if (token.type === "heading_open") return html`<p><strong>${children}</strong></p>`;
  if (token.tag === "table") return html`<div class="wide" tabindex="0"><table>${children}</table></div>`;
  return h(token.tag, token.tag === "ol" ? { start: token.attrGet("start") ?? 1 } : null, children);
}

/** @param {Token[]} tokens @returns {Child[]} */
function elements(tokens) {
  /** @type {{token?: Token, children: Child[]}[]} */
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting === 1) open.push({ token, children: [] });
    else {
      const closed = token.nesting ? open.pop() : undefined;
      open[open.length - 1].children.push(closed?.token ? branch(closed.token, closed.children) : leaf(token));
    }
  }
  return open[0].children;
}

/** @param {{text: string}} props */
export const Markdown = ({ text }) =>
  useMemo(() => html`<div class="prose" dir="auto">${elements(parser.parse(text, {}))}</div>`, [text]);
