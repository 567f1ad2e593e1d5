// What every view uses: templates, formats, and Markdown.

const { Fragment, render } = preact;
const { useEffect, useLayoutEffect, useMemo, useRef, useState } = preactHooks;
// Values in a template become text nodes or attributes, never markup.
const html = htm.bind(preact.h);

// `FIELDS` is the table of a memory's fields. This is where the page words one its own way.
const WORDING = {
  type: { options: ["project", "feedback", "user", "reference"] },
  evidence: { label: "Receipts", placeholder: "path:src/app.py" },
  supersedes: { label: "Replaces" },
};
for (const field of FIELDS) Object.assign(field, WORDING[field.name]);
const ofForm = (fields, ...forms) => forms.flatMap((form) => fields.filter((field) => field.form === form));

const number = (value) => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const countedMemories = (count) => counted(count, "memory", "memories");
const changedAt = (memory) => memory.updated_at ?? memory.created_at ?? "";
const profileOf = (memory) => memory.profile ?? "global";
const authorOf = (memory) => memory.author ?? "unsigned";
// An id may be any word, such as "constructor".
const lookup = (object) => new Map(Object.entries(object));

const DAY = new Intl.DateTimeFormat("en", { dateStyle: "long" });
const MOMENT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });
const AGO = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

function dayOf(time) {
  // A bare date would be read as UTC, and show as the day before in the west.
  const date = new Date(time.length === 10 ? `${time}T12:00` : time);
  if (Number.isNaN(date.getTime())) return "Undated";
  const day = DAY.format(date);
  if (day === DAY.format(Date.now())) return "Today";
  return day === DAY.format(Date.now() - 864e5) ? "Yesterday" : day;
}

function ago(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const units = [["year", 31536e3], ["month", 2592e3], ["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  return unit ? AGO.format(Math.trunc(seconds / size), unit) : "just now";
}

const quoted = (name) => `“${name}”`;
const reached = (count) => (count ? `reached an agent ${counted(count, "time")}` : "never reached an agent");

/** Runs of neighbours with the same key, as [key, items]. */
function runs(items, keyOf) {
  const found = [];
  for (const item of items) {
    const key = keyOf(item);
    if (found.at(-1)?.[0] !== key) found.push([key, []]);
    found.at(-1)[1].push(item);
  }
  return found;
}

// HTML in a memory shows as the text that was typed, and an image as a link to it.
const markdown = markdownit({ html: false, linkify: true, breaks: true });
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.renderer.rules.image = (tokens, at) => {
  const { escapeHtml } = markdown.utils;
  const [source, label] = [tokens[at].attrGet("src"), tokens[at].content].map(escapeHtml);
  return `<a href="${source}">Image: ${label || source}</a>`;
};

function sanitised(text) {
  const fragment = DOMPurify.sanitize(markdown.render(text), {
    RETURN_DOM_FRAGMENT: true,
    ALLOWED_TAGS: `a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s strong table tbody td
      th thead tr ul`.split(/\s+/),
    ALLOWED_ATTR: ["href", "title", "start"],
    ADD_URI_SAFE_ATTR: ["start"],
    ALLOWED_URI_REGEXP: /^(?:https?|mailto):/i,
  });
  for (const link of fragment.querySelectorAll("a[href]")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  return fragment;
}
// Its alignment of table cells is an inline style, which the page's policy would report.
for (const cell of ["th", "td"]) markdown.renderer.rules[`${cell}_open`] = () => `<${cell}>`;
