// Fits the chat page to a frame in another site's page.

import { request } from "../api.js";
import { $, h } from "../dom.js";
import { host } from "../host.js";
import { _ } from "../translation.js";
import { button, toast } from "../ui.js";
import { greeting, onPageMessage, tellPage } from "./parent.js";
import { fetchAsUser, recheck, startOver } from "./session.js";
import { storage } from "./storage.js";

const DOWNLOAD_MILLISECONDS = 60_000;

const close = () => tellPage({ type: "close" });
// The browser's history belongs to the page around the frame.
const keepPath = (path) => storage.setItem("path", path);

Object.assign(host, {
  fetch: fetchAsUser,
  userChanged: startOver,
  storage: () => storage,
  path: () => storage.getItem("path") ?? "/",
  pushPath: keepPath,
  replacePath: keepPath,
  imageUrl: async (path) => URL.createObjectURL(await (await request("GET", path)).blob()),
  mayTakeFocus: () => document.hasFocus(),
});

/** A link cannot carry the token, so its file is fetched, and saved from memory. */
async function download(path) {
  const response = await request("GET", path);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("UTF-8''")[1]);
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}

/** No other page of the hub may be shown in a frame. */
function followLink(event) {
  const link = event.target.closest("a[href^='/']:not([data-thread])");
  if (!link) return;
  if (link.pathname.startsWith("/api/")) {
    event.preventDefault();
    download(link.pathname).catch((error) => toast(error.message, "bad"));
  } else link.target = "_blank";
}

/** The hub sees what a token's subject does not show, such as a change of tenant. */
async function checkUser() {
  await recheck();
  request("GET", "/api/me").catch(console.warn);
}

function makeClosable() {
  const closer = () => button(_("Close"), close, { kind: "quiet square", icon: "close" });
  $(".topbar").append(closer());
  $("#locked").append(closer());
  const closeOnEscape = (event) => {
    const inner = $("dialog, .menu:not([hidden]), .sidebar.open");
    if (event.key === "Escape" && !event.isComposing && !inner) close();
  };
  addEventListener("keydown", closeOnEscape, { capture: true });
}

addEventListener("click", followLink);
$(".brand").dataset.thread = "";
$("#account").disabled = true; // The account is the page's to manage.
greeting.then(({ theme, closable }) => {
  document.documentElement.dataset.theme = theme;
  if (closable) makeClosable();
});
onPageMessage("token changed", checkUser);
onPageMessage("opened", async () => {
  document.body.style.opacity = 0; // until it is known to be the same user
  await checkUser();
  document.body.style.opacity = "";
  if (matchMedia("(hover: hover), (pointer: none)").matches) $("#message").focus();
});
