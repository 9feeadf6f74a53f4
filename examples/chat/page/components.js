/** The mapping from a component's type to its drawing. The server has checked each against its schema. */

/** @typedef {import("./api.js").Json} Json */

/**
 * Makes an element. Strings become text nodes, so no text can turn into markup.
 * @param {string} tag
 * @param {Json} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {Json} content */
function table({ columns, rows }) {
  /** @param {string} tag @param {string[]} cells */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element(
    "table",
    {},
    row("th", columns),
    ...rows.map((/** @type {string[]} */ cells) => row("td", cells)),
  );
}

/** @param {Json} content */
function chart({ title, labels, values }) {
  const longest = Math.max(...values.map(Math.abs)) || 1;
  const cells = values.flatMap((/** @type {number} */ value, /** @type {number} */ index) => {
    const bar = element("div", { className: value < 0 ? "bar negative" : "bar" });
    bar.style.width = `${(100 * Math.abs(value)) / longest}%`;
    return [element("span", {}, labels[index] ?? ""), bar, element("span", {}, String(value))];
  });
  return element(
    "div",
    {},
    element("h3", {}, title),
    element("div", { className: "bars" }, ...cells),
  );
}

/** @param {Json} content @param {(text: string) => void} send */
function form({ title, fields }, send) {
  /** @type {HTMLElement[]} */
  const labels = fields.map((/** @type {Json} */ field) =>
    element("label", {}, field.label, element("input", { type: field.kind, required: true })),
  );
  const submit = element("button", { className: "primary" }, "Submit");
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    Object.assign(submit, { disabled: true, textContent: "Submitted" });
    send(
      labels
        .map((label) => `${label.textContent}: ${label.querySelector("input")?.value}`)
        .join("\n"),
    );
  };
  return element("form", { onsubmit }, element("h3", {}, title), ...labels, submit);
}

/** @type {Map<string, (content: Json, send: (text: string) => void) => HTMLElement>} */
export const COMPONENTS = new Map([
  ["table", table],
  ["chart", chart],
  ["form", form],
]);

/**
 * Draws an activity. A component that could not be repaired arrives with the type `text`.
 * @param {Json} message
 * @param {(text: string) => void} send
 */
export function component({ activityType, content }, send) {
  const drawn = COMPONENTS.get(activityType)?.(content, send);
  return element(
    "div",
    { className: "card" },
    drawn ?? element("div", { className: "plain" }, content.text ?? JSON.stringify(content)),
  );
}
