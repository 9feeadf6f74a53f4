/** The Markdown that models write, built as elements. HTML in it stays text, and no image is loaded. */

import { element, table } from "./components.js";

const INLINE =
  /`([^`\n]+)`|\*\*([^*\n]+)\*\*|(?<![\w*])\*([^*\s][^*\n]*)\*(?!\w)|\[([^[\]\n]+)\]\((https?:\/\/[^\s()]+)\)/g;
const ITEM = /^\s*(?:[-*+]|\d+\.) +/;
const CELL = /(?:`[^`]*`|[^|])+/g;
const BLOCK_START = /^\s*(?:```|#{1,6} |>|\||[-*+] |\d+\. |$)/;

/** @param {string} text @returns {HTMLElement} */
function inline(text) {
  const span = element("span", {});
  let end = 0;
  for (const {
    0: whole,
    1: code,
    2: strong,
    3: emphasis,
    4: label,
    5: href,
    index,
  } of text.matchAll(INLINE)) {
    span.append(text.slice(end, index));
    end = index + whole.length;
    if (code) span.append(element("code", {}, code));
    else if (href) span.append(element("a", { href, target: "_blank", rel: "noreferrer" }, label));
    else span.append(element(strong ? "strong" : "em", {}, inline(strong ?? emphasis)));
  }
  span.append(text.slice(end));
  return span;
}

/** @param {string} text @returns {HTMLElement[]} */
export function markdown(text) {
  const lines = text.split("\n");
  const blocks = [];
  let at = 0;
  /** The current line, and those after it that pass. @param {(line: string) => boolean} passes */
  const take = (passes) => {
    const start = at++;
    while (at < lines.length && passes(lines[at])) at++;
    return lines.slice(start, at);
  };
  while (at < lines.length) {
    const line = lines[at].trimStart();
    if (line === "") {
      at++;
    } else if (line.startsWith("```")) {
      blocks.push(
        element(
          "pre",
          {},
          take((next) => !next.trimStart().startsWith("```"))
            .slice(1)
            .join("\n"),
        ),
      );
      at++;
    } else if (/^#{1,6} /.test(line)) {
      blocks.push(element("h3", {}, inline(line.replace(/^#+ /, ""))));
      at++;
    } else if (line.startsWith(">")) {
      const quoted = take((next) => next.startsWith(">")).map((next) =>
        next.replace(/^\s*> ?/, ""),
      );
      blocks.push(element("blockquote", {}, inline(quoted.join(" "))));
    } else if (line.startsWith("|")) {
      const rows = take((next) => next.startsWith("|")).filter(
        (row, index) => index !== 1 || !/^[\s|:-]+$/.test(row),
      );
      const [columns = [], ...body] = rows.map((row) => (row.trim().match(CELL) ?? []).map(inline));
      blocks.push(table(columns, body));
    } else if (ITEM.test(line)) {
      const start = parseInt(line);
      const indent = lines[at].search(/\S/);
      const items = [];
      do {
        // What is indented further belongs to the item.
        const [first, ...inner] = take((next) => next.search(/\S/) > indent);
        items.push(
          element("li", {}, inline(first.replace(ITEM, "")), ...markdown(inner.join("\n"))),
        );
      } while (ITEM.test(lines[at] ?? ""));
      blocks.push(element(Number.isNaN(start) ? "ul" : "ol", { start }, ...items));
    } else {
      blocks.push(element("p", {}, inline(take((next) => !BLOCK_START.test(next)).join("\n"))));
    }
  }
  return blocks;
}
