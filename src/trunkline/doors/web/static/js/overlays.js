import { h, icon } from "./dom.js";
import { _ } from "./translation.js";
import { button, form, toast } from "./ui.js";

/** Opens at once, and is removed on `close()`. `kind` is "wide" or "drawer". Only its own content closes one that is not `dismissible`. */
export function dialog(title, content, kind = "", { dismissible = true } = {}) {
  const close = dismissible && button(_("Close"), () => element.close(), { kind: "quiet square", icon: "close" });
  const element = h(
    "dialog",
    { class: kind, "aria-label": title, onclose: () => element.remove() },
    h(".dialog-head.row.between", h("h2.truncate", title), close),
    h(".dialog-body.stack", { tabindex: kind === "drawer" ? 0 : null }, content),
  );
  let typedIn = false;
  element.addEventListener("input", () => (typedIn = true));
  element.addEventListener("mousedown", (event) => {
    if (event.target !== element) return;
    event.preventDefault();
    // The second half of the double click that opened it may land outside.
    if (dismissible && !typedIn && event.detail < 2) element.close();
  });
  if (!dismissible) {
    element.setAttribute("closedby", "none");
    element.addEventListener("cancel", (event) => event.preventDefault());
  }
  document.body.appendChild(element).showModal();
  return element;
}

/** A dialog that holds one form. `submit` gets the values by name, and a function that closes the dialog. */
export function formDialog(title, fields, label, submit) {
  const close = () => element.close();
  const element = dialog(title, form(fields, label, (values) => submit(values, close)));
  return element;
}

/** Whether the person agrees to something that cannot be undone. */
export function confirmed(title, text, label) {
  return new Promise((resolve) => {
    const cancel = button(_("Cancel"), () => element.close());
    const agree = button(label, () => element.close("yes"), { kind: "danger" });
    const element = dialog(title, [h("p", text), h(".row.end", cancel, agree)]);
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
    cancel.focus();
  });
}

function menuItem({ label, icon: iconName, href, action, checked, danger }, close) {
  const role = checked === undefined ? "menuitem" : "menuitemradio";
  const onclick = () => {
    close();
    Promise.try(() => action?.()).catch((error) => toast(error.message, "bad"));
  };
  const attributes = { role, href, onclick, "aria-checked": checked, class: danger && "danger", tabindex: -1 };
  return h(`${href ? "a" : "button"}.nav-link`, attributes, icon(iconName), h("span.grow", label), checked && icon("check"));
}

/** An item is {label, icon, action or href, checked?, danger?}, or "-" for a rule. Errors of `action` are shown. */
export function menu(anchor, items) {
  const close = () => element.hidePopover();
  const children = items.filter(Boolean).map((item) => (item === "-" ? h("hr") : menuItem(item, close)));
  const choices = children.filter((child) => child.role);
  const onkeydown = (event) => {
    const at = choices.indexOf(document.activeElement);
    const next = { ArrowDown: (at + 1) % choices.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (event.key === "Tab") close();
    if (next === undefined) return;
    event.preventDefault();
    choices.at(next).focus();
  };
  const ontoggle = (event) => event.newState === "closed" && element.remove();
  const element = h(".menu", { popover: "auto", role: "menu", onkeydown, ontoggle }, children);
  anchor.focus();
  anchor.closest("dialog, nav, main").appendChild(element).showPopover();

  const { top, bottom, left } = anchor.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = element;
  element.style.top = `${bottom + height + 12 < innerHeight ? bottom + 4 : Math.max(8, top - height - 4)}px`;
  element.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`;
  choices[0].focus();
}
