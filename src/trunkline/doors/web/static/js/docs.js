// The OpenAPI document, for reading.

import { api } from "./api.js";
import { $, h } from "./dom.js";
import { badge, facts, load, table } from "./ui.js";

const TITLES = { agui: "AG-UI", openai: "OpenAI" };
const TONES = { get: "accent", post: "good", put: "warn", patch: "warn", delete: "bad" };
const LIMITS = { minimum: "from", maximum: "up to", minLength: "length from", maxLength: "length up to", default: "default" };
const MAX_DEPTH = 3;
let schemas;

const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));
const resolved = (schema) => (schema.$ref ? { ...schemas[schema.$ref.split("/").pop()], ...schema, $ref: null } : schema);
const choices = (schema) => (schema.anyOf ?? schema.oneOf ?? [schema]).map(resolved);

function typeOf(schema) {
  const worded = (each) => {
    const values = each.enum ?? ("const" in each && [each.const]);
    if (values) return values.map((value) => JSON.stringify(value)).join(" | ");
    if (each.anyOf ?? each.oneOf) return typeOf(each);
    return each.items ? `list of ${typeOf(each.items)}` : (each.type ?? "any");
  };
  return [...new Set(choices(schema).map(worded))].join(" | ");
}

function row(name, schema, required) {
  const known = Object.assign({}, ...choices(schema), schema);
  const limits = Object.keys(LIMITS).filter((key) => known[key] !== undefined);
  const bounds = limits.map((key) => `${LIMITS[key]} ${JSON.stringify(known[key])}`).join(", ");
  return [[h("code", name), " ", required && badge("required")], typeOf(schema), [prose(known.description), h(".muted", bounds)]];
}

/** A row for each field, and for the fields of the objects within it. */
function fieldRows(schema, prefix = "", depth = 0) {
  if (depth > MAX_DEPTH) return [];
  return choices(schema).flatMap((each) => {
    if (each.items) return fieldRows(each.items, prefix.replace(/\.?$/, "[]."), depth + 1);
    return Object.entries(each.properties ?? {}).flatMap(([name, inner]) => [
      row(prefix + name, inner, each.required?.includes(name)),
      ...fieldRows(inner, `${prefix}${name}.`, depth + 1),
    ]);
  });
}

function operation({ method, path, summary, description, parameters = [], requestBody, responses }) {
  const fields = (title, rows) => rows.length > 0 && [h("h3", title), table(title, ["Name", "Type", "Notes"], rows)];
  const body = requestBody?.content["application/json"]?.schema;
  const replies = Object.entries(responses).map(([status, reply]) => [status, prose(reply.description)]);
  return h(
    "details",
    h("summary.row", badge(method.toUpperCase(), TONES[method]), h("code", path), h("span.muted.small", summary)),
    h(
      ".stack",
      description && h("p", prose(description)),
      fields("Parameters", parameters.map((each) => row(`${each.name} (${each.in})`, each.schema, each.required))),
      fields("Body", body ? fieldRows(body) : []),
      h("h3", "Replies"),
      facts(replies),
    ),
  );
}

load($("#content"), async () => {
  const { paths, components } = await api.get("/openapi.json");
  schemas = components.schemas;
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => ({ ...details, method, path })),
  );
  return [...Map.groupBy(operations, (each) => each.tags?.[0] ?? "other")].map(([tag, group]) =>
    h("section.stack.tight", h("h2", TITLES[tag] ?? tag), h(".card.operations", group.map(operation))),
  );
});
