// The frame's line to the page around it.

import { $ } from "../dom.js";

const origins = JSON.parse($("#origins").content);

/** The page's `theme`, whether the chat is `closable`, and the `port` that all later messages take. */
export const greeting = new Promise((resolve) => {
  addEventListener("message", ({ source, origin, data, ports: [port] }) => {
    if (source === parent && origins.includes(origin) && data?.type === "trunkline" && port) resolve({ ...data, port });
  });
});

export async function tellPage(message, ports = []) {
  (await greeting).port.postMessage(message, ports);
}

export async function onPageMessage(type, action) {
  const { port } = await greeting;
  port.addEventListener("message", ({ data }) => data.type === type && action());
  port.start();
}

/** Gives `{token}`, which is null if nobody is signed in there, or `{failed: true}`. */
export function askForToken(expired) {
  const { port1, port2 } = new MessageChannel();
  tellPage({ type: "token", expired }, [port2]);
  return new Promise((resolve) => {
    port1.onmessage = ({ data }) => {
      port1.close();
      resolve(data);
    };
  });
}
