// Building elements. A string is always text, never markup.

const SVG = "http://www.w3.org/2000/svg";

export const $ = (selector, root = document) => root.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child === 0 || child);

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") element.classList.add(...present(String(value || "").split(" ")));
    else if (name === "style") for (const [key, each] of Object.entries(value)) element.style.setProperty(key, each);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** h("a.button.small", {href, onclick}, "text", [more], maybe && child). The attributes are optional. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) => build((tag) => document.createElementNS(SVG, tag), selector, rest);

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of present(children)) element.append(child);
  return element;
}

export const icon = (name) => svg("svg.icon", { "aria-hidden": true }, svg("use", { href: `#icon-${name}` }));

/** A link to another site. Anything but http(s) is only text. */
export function externalLink(url, attributes, ...children) {
  if (!/^https?:\/\//i.test(url)) return h("span", children);
  return h("a", { ...attributes, href: url, target: "_blank", rel: "noopener noreferrer" }, children);
}

export function debounced(action, milliseconds = 200) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...values);
  };
}
