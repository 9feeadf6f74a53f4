/**
 * Applies the kinds of JSON Patch operation that a growing component uses.
 * @param {import("./api.js").Json} target
 * @param {import("./api.js").Json} operation
 */
export function patch(target, { op, path, value }) {
  const keys = String(path)
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (keys.includes("__proto__")) return;
  const last = keys.pop() ?? "";
  const parent = keys.reduce((outer, key) => outer[key], target);
  if (Array.isArray(parent))
    parent.splice(Number(last), op === "add" ? 0 : 1, ...(op === "remove" ? [] : [value]));
  else if (op === "remove") delete parent[last];
  else parent[last] = value;
}
