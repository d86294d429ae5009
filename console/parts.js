// The pieces that pages are made of.
import { h } from "./dom.js";

/** Freshet's messages put code between backticks. Never for a row's values. */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

export const heading = (title, text) => h("div.heading", h("h1", title), h("p", text));

/** `title` is text, or a list of it and what stands beside it. */
export function card(title, ...body) {
  const [text, ...beside] = [title].flat();
  const head = text && h("div.row", h("h2", text), beside);
  return h("section.card", { "aria-label": text }, head, body);
}

export const pill = (tone, text) => h(`span.pill.dot.${tone}`, text);

export const notice = (tone, { cause, cure }) =>
  h(`div.notice.${tone}`, h("p", prose(cause)), cure && h("p", h("b", "Fix: "), prose(cure)));

export const empty = (title, text, code) =>
  h("div.empty", h("h2", title), h("p", prose(text)), code && h("pre", code));

/** Each item is [label, value, note]. */
export const figures = (items, size = "normal") =>
  h(
    `dl.figures.${size}`,
    items
      .filter(Boolean)
      .map(([label, value, note]) =>
        h("div", h("dt", label), h("dd", value), note && h("dd.note", note)),
      ),
  );

export const table = (kind, headers, body) =>
  h(
    "div.scroll",
    h(
      `table.${kind}`,
      h(
        "thead",
        h(
          "tr",
          headers.map((header) => h("th", { scope: "col" }, header)),
        ),
      ),
      body instanceof Node ? body : h("tbody", body),
    ),
  );

/** The address of a page, without the parameters that are not set. */
export function pageLink(page, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null));
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

/** A form whose fields become the parameters of a page, so that every view has an address. */
export function pageForm(page, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    const filled = [...new FormData(event.target)].filter(([, value]) => value);
    location.hash = pageLink(page, Object.fromEntries(filled));
  };
  return h("form.fields", { role: "search", autocomplete: "off", onsubmit }, children);
}

let toastTimer;

function toast(text) {
  const box = document.getElementById("toast");
  box.replaceChildren(...prose(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 6000);
}

/** A button that runs `work` once at a time, and announces the text that it returns or throws. */
export function action(text, label, work) {
  async function onclick({ currentTarget: button }) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    toast(await work().catch((error) => `${error.cause}. Fix: ${error.cure}`));
    button.ariaDisabled = null;
  }
  return h("button.small", { type: "button", "aria-label": label, onclick }, text);
}
