// GET /embed.js: puts the chat into this page, in a frame. docs/embed.md has its options.

(() => {
  const script = document.currentScript;
  const hub = new URL(script.src).origin;

  const CHAT_ICON = "M6 4.5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-7L7 20v-3.5H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2z";
  const GREETING_MILLISECONDS = 5000;
  const STYLE = `
    :host { all: initial; display: block; }
    :host(.inline) { height: 100%; }
    iframe { display: block; box-sizing: border-box; width: 100%; height: 100%; min-height: 400px; border: 0; }
    [hidden] { display: none; }
    button, .floating { position: fixed; right: 20px; z-index: 2147483000; box-shadow: 0 6px 28px #0000003d; }
    button { bottom: 20px; width: 56px; height: 56px; padding: 14px; border: 0; border-radius: 50%; background: #0d6f67; cursor: pointer; }
    button:focus-visible { outline: 2px solid #0d6f67; outline-offset: 3px; }
    svg { display: block; fill: none; stroke: white; stroke-width: 1.8; stroke-linejoin: round; }
    .floating { bottom: 88px; width: 420px; height: min(680px, 100dvh - 108px); min-height: 0; border-radius: 14px; background: Canvas; }
    @media (width <= 520px), (height <= 480px) {
      .floating { inset: 0; width: 100%; height: 100dvh; border-radius: 0; }
    }`;

  function element(tag, attributes, ...children) {
    const isDrawing = ["svg", "path"].includes(tag);
    const made = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  }

  class Chat {
    #token;
    #theme;
    #holder = document.createElement("trunkline-chat");
    #frame;
    #launcher;
    #port;

    constructor({ token, target, theme = "system", label = "Chat" } = {}) {
      [this.#token, this.#theme] = [token, theme];
      const parent = typeof target === "string" ? document.querySelector(target) : target;
      if (target !== undefined && !parent) throw new Error(`Trunkline: this page has no element ${target}.`);

      // A sheet that is made in this way needs no exception in the page's Content-Security-Policy.
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(STYLE);
      const root = this.#holder.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      const sandbox = "allow-scripts allow-same-origin allow-forms allow-downloads allow-popups allow-popups-to-escape-sandbox";
      this.#frame = element("iframe", { src: `${hub}/embed`, title: label, sandbox, allow: "clipboard-write" });
      this.#frame.addEventListener("load", () => this.#greet());
      if (parent) {
        this.#holder.className = "inline";
        root.append(this.#frame);
      } else {
        const icon = element("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, element("path", { d: CHAT_ICON }));
        this.#launcher = element("button", { type: "button", "aria-label": label, title: label, "aria-expanded": false }, icon);
        this.#launcher.addEventListener("click", () => (this.#frame.hidden ? this.open() : this.close()));
        Object.assign(this.#frame, { className: "floating", hidden: true });
        root.append(this.#launcher);
      }
      (parent ?? document.body).append(this.#holder);
    }

    /** Behind a launcher, nothing is loaded until the chat is first opened. */
    open() {
      if (!this.#frame.isConnected) this.#launcher.after(this.#frame);
      this.#launcher?.setAttribute("aria-expanded", true);
      this.#frame.hidden = false;
      this.#frame.focus();
      this.#port?.postMessage({ type: "opened" });
    }

    close() {
      if (!this.#launcher) return;
      this.#launcher.setAttribute("aria-expanded", false);
      this.#frame.hidden = true;
      this.#launcher.focus();
    }

    /** A token, a function that gives one, or null once the user has signed out. */
    setToken(token) {
      this.#token = token;
      this.#port?.postMessage({ type: "token changed" });
    }

    remove() {
      this.#port?.close();
      this.#holder.remove();
    }

    /** The port goes only to a page of the hub, and all else goes through the port. */
    #greet() {
      const { port1, port2 } = new MessageChannel();
      const refused = `Trunkline: the chat did not load. Is ${location.origin} under doors.embed.origins?`;
      const unanswered = setTimeout(() => console.error(refused), GREETING_MILLISECONDS);
      this.#port?.close();
      this.#port = port1;
      port1.onmessage = async ({ data, ports: [reply] }) => {
        clearTimeout(unanswered);
        if (data.type === "close") this.close();
        if (data.type === "token") reply.postMessage(await this.#currentToken(data.expired));
      };
      const greeting = { type: "trunkline", theme: this.#theme, closable: Boolean(this.#launcher) };
      // Another site's page loads in a process of its own, which does not inherit the frame's focus.
      if (this.#holder.shadowRoot.activeElement === this.#frame) this.#frame.contentWindow.focus();
      this.#frame.contentWindow.postMessage(greeting, hub, [port2]);
    }

    async #currentToken(expired) {
      const source = this.#token;
      try {
        const token = typeof source === "function" ? await source({ expired }) : await source;
        if (source !== this.#token) return this.#currentToken(false); // The user may have changed meanwhile.
        if (token && typeof token !== "string") throw new TypeError("A token must be a string.");
        return { token: token || null };
      } catch (error) {
        console.error("Trunkline: this page gave no token.", error);
        return { failed: true };
      }
    }
  }

  const api = (window.Trunkline ??= {});
  api.mount = (options) => new Chat(options);

  const { token, tokenFunction, target, theme, label } = script.dataset;
  if (token === undefined && tokenFunction === undefined) return;
  const source = tokenFunction ? (request) => window[tokenFunction](request) : token;
  const mount = () => (api.chat = api.mount({ token: source, target, theme, label }));
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", mount);
  else mount();
})();
