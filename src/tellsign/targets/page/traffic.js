// Runs first in every frame, and hands a copy of the page's HTTP responses to Tellsign as they arrive.
// The browser's own record will not do: it has no body for a stream that is open, or that the page aborted.
(() => {
  const begin = (url, sent) => {
    const id = `${Math.random()}`;
    const tell = (news) => window.__tellsign?.({ id, ...news }).catch(() => {});
    const fields = sent instanceof FormData || sent instanceof URLSearchParams;
    tell({ url: `${url}`, sent: fields ? [...sent.values()].join(" ") : typeof sent === "string" ? sent : "" });
    return tell;
  };
  const readable = (type) => !/image|font|audio|video|wasm|javascript|css/.test(type);

  const copy = async (response, tell) => {
    const type = response.headers.get("content-type") ?? "";
    tell({ status: response.status, type, retry_after: response.headers.get("retry-after") ?? "" });
    if (!response.body || !readable(type)) return;
    const reader = response.clone().body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; !(part = await reader.read()).done; ) tell({ text: part.value });
  };
  const ownFetch = window.fetch;
  window.fetch = function (resource, options) {
    const tell = begin(resource?.url ?? resource, options?.body);
    if (resource instanceof Request && resource.body && !resource.bodyUsed && !options?.body)
      resource.clone().text().then((sent) => tell({ sent }), () => {});
    const response = ownFetch.apply(window, arguments);
    response
      .then((arrived) => copy(arrived, tell))
      .then(() => tell({ open: false }), (error) => tell({ open: false, broken: error.name !== "AbortError" }));
    return response;
  };

  const { open, send } = XMLHttpRequest.prototype;
  const urls = new WeakMap();
  XMLHttpRequest.prototype.open = function (_, url) {
    urls.set(this, url);
    return open.apply(this, arguments);
  };
  XMLHttpRequest.prototype.send = function (body) {
    const tell = begin(urls.get(this), body);
    let told = 0;
    const pass = () => {
      const plain = ["", "text"].includes(this.responseType);
      const text = plain ? this.responseText : this.responseType === "json" ? JSON.stringify(this.response) : "";
      tell({ status: this.status, type: this.getResponseHeader("content-type") ?? "", text: text.slice(told) });
      told = text.length;
    };
    this.addEventListener("progress", () => this.responseType === "json" || pass());
    this.addEventListener("error", () => tell({ broken: true }));
    this.addEventListener("loadend", () => (pass(), tell({ open: false })));
    return send.apply(this, arguments);
  };

  window.EventSource = class extends EventSource {
    #tell;
    #heard = new Set();
    constructor(url, options) {
      super(url, options);
      this.#tell = begin(url, "");
      this.#tell({ status: 200, type: "text/event-stream" });
      this.#hear("message");
      super.addEventListener("error", () => this.#tell({ open: false }));
    }
    #hear(name) {
      if (this.#heard.has(name) || ["open", "error"].includes(name)) return;
      this.#heard.add(name);
      super.addEventListener(name, ({ data }) =>
        this.#tell({ text: `event: ${name}\ndata: ${data.replaceAll("\n", "\ndata: ")}\n\n` }),
      );
    }
    addEventListener(name, ...rest) {
      this.#hear(name);
      super.addEventListener(name, ...rest);
    }
    close() {
      this.#tell({ open: false });
      super.close();
    }
  };
})();
