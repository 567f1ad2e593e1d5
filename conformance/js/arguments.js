// Each argument's schema, and checking a call against them (ERROR-2, LIMIT-1, TOOL-5, TOOL-6).
import { trimBody } from "./document.js";
import { Refusal, Unreadable } from "./errors.js";
import { KINDS, time, TYPES } from "./fields.js";
import { TERMS } from "./terms.js";
import { ID } from "./version.js";

export const MAX_BODY = 256 * 1024;

const text = (maxLength) => ({ type: "string", maxLength });
const list = (maxItems, items) => ({ type: "array", maxItems, items });
const id = { type: "string", pattern: ID.source };
const revision = { type: "string", pattern: "^[0-9a-f]{40}$" };
const prose = { type: "string", minLength: 1 };
const moment = { type: "string", description: "An ISO 8601 date or time." };
const tags = list(64, text(100));

export const SCHEMAS = {
  ...TERMS,
  revision,
  base_revision: revision,
  resolve: list(undefined, revision),
  name: { ...text(100), minLength: 1 },
  type: { type: "string", enum: TYPES },
  kind: { type: "string", enum: KINDS },
  body: prose,
  append: prose,
  description: text(200),
  profile: text(200),
  reason: text(1000),
  query: text(1000),
  tags,
  add_tags: tags,
  remove_tags: tags,
  evidence: list(32, text(2000)),
  supersedes: list(64, id),
  importance: { type: "number", minimum: 0, maximum: 10 },
  confidence: { type: "number", minimum: 0, maximum: 1 },
  expires_at: moment,
  since: moment,
  sort: { type: "string", enum: ["updated", "created", "importance"] },
  limit: { type: "integer", minimum: 1, maximum: 1000 },
  offset: { type: "integer", minimum: 0 },
  strict: { type: "boolean" },
};

function cutTags(value) {
  try {
    return value.trim().startsWith("[") ? JSON.parse(value) : value.split(",");
  } catch {
    return value.split(",");
  }
}

function check(name, given, schema) {
  const need = (holds, what, code = "invalid") => {
    if (!holds) throw new Refusal(code, `${name} has to be ${what}. Correct it and call again.`);
  };
  if (schema.type === "array") {
    const items = schema === tags && typeof given === "string" ? cutTags(given) : given;
    need(Array.isArray(items), "a list");
    const kept = [...new Set(items.filter((item) => item?.trim?.() !== "").map((item) => check(name, item, schema.items)))];
    need(!(kept.length > schema.maxItems), `at most ${schema.maxItems} items`, "too_large");
    return kept;
  }
  need(schema.type === "integer" ? Number.isInteger(given) : typeof given === schema.type, `of type ${schema.type}`);
  if (schema.type !== "string") {
    need(!(given < schema.minimum || given > schema.maximum), `from ${schema.minimum} to ${schema.maximum ?? "any size"}`);
    return given;
  }
  need(given.isWellFormed() && !given.includes("\0"), "text with no NUL or half surrogate");
  const own = schema.read?.(given);
  if (own !== undefined) return own;
  const value = schema === prose ? trimBody(given) : given.trim();
  need(value.trim() || !schema.minLength, "more than blank");
  need(Buffer.byteLength(value) <= MAX_BODY, "at most 256 KiB", "too_large");
  need(!([...value].length > schema.maxLength), `at most ${schema.maxLength} characters`, "too_large");
  need(schema.enum?.includes(value) ?? true, `one of ${schema.enum?.join(", ")}`);
  need(new RegExp(schema.pattern).test(value), `like ${schema.pattern}`);
  try {
    return schema === moment ? time(value) : value;
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    need(false, "an ISO 8601 date or time");
  }
}

export function checkArguments({ required = [], optional = [], clearable = [], schemas = SCHEMAS }, given) {
  const known = [...required, ...optional];
  const checked = {};
  for (const [name, value] of Object.entries(given)) {
    if (!known.includes(name)) throw new Refusal("invalid", `There is no argument ${name}. Use: ${known.join(", ")}.`);
    if (value !== null) checked[name] = check(name, value, schemas[name]);
    else if (clearable.includes(name)) checked[name] = null;
  }
  if (checked.profile === "") delete checked.profile;
  const missing = required.find((name) => !(name in checked));
  if (missing) throw new Refusal("invalid", `The argument ${missing} is missing. Add it and call again.`);
  return checked;
}
