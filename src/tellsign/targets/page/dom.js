// What Tellsign asks of a page's elements. It is evaluated with the elements that a selector matched.
(elements, [task, given]) => {
  const parent = (node) => node.parentElement ?? node.getRootNode().host;
  const lineage = (node) => (node && node !== document.documentElement ? [node, ...lineage(parent(node))] : []);
  const shown = (element) => {
    const { width, height } = element.getBoundingClientRect();
    return element === document.body || (width > 1 && height > 1 && element.checkVisibility({ visibilityProperty: true }));
  };
  const CONTROLS = "button,[role=button],svg,style,script,time,textarea,[contenteditable=true],[aria-hidden=true]";

  // The text as a reader sees it, without controls. A formula counts as its TeX source.
  const text = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeType !== Node.ELEMENT_NODE || node.matches(CONTROLS)) return "";
    if (node.localName === "math") return (node.querySelector("annotation") ?? node).textContent;
    if (node.localName === "br") return "\n";
    const { display } = getComputedStyle(node);
    if (display !== "contents" && !node.checkVisibility()) return "";
    const inner = (node.assignedNodes?.({ flatten: true }) ?? [...(node.shadowRoot ?? node).childNodes]).map(text).join("");
    return /^(inline|contents)/.test(display) ? inner : `${inner.replace(/\n+$/, "")}\n`;
  };
  const hints = (element) =>
    [...element.attributes]
      .filter(({ name }) => /^(id|class|name|title|placeholder|aria-label|data-.*)$/.test(name))
      .map(({ value }) => value.slice(0, 200))
      .join(" ");
  const label = (element) =>
    ["aria-label", "title", "placeholder", "id", "name", "data-testid"]
      .map((name) => element.getAttribute(name) ?? "")
      .concat(element.textContent.trim().length < 40 ? element.textContent : "")
      .join(" ");

  // Selectors by what a new build or visit is unlikely to change: nothing with a hash or a number in it.
  const stable = (value) => /^[^\d"\\\n]{2,60}$/.test(value ?? "") && !/^(svelte|css|sc|jsx|st-emotion)-/.test(value);
  const hooks = (element) => {
    const tag = CSS.escape(element.localName);
    const names = [...element.getAttributeNames().filter((name) => /^data-.*(testid|role|type|author|sender)$/.test(name))];
    const attributes = [...names, "id", "name", "aria-label", "placeholder", "title"]
      .filter((name) => stable(element.getAttribute(name)))
      .map((name) => `${tag}[${name}="${element.getAttribute(name)}"]`);
    const classes = [...element.classList].filter((name) => stable(name) && /^[a-z][\w-]+$/i.test(name));
    const telling = classes.filter((name) => MESSAGE.test(name));
    const together = telling.length > 1 ? [`${tag}.${telling.join(".")}`] : [];
    return [...attributes, ...together, ...(telling.length ? telling : classes.slice(0, 3)).map((name) => `${tag}.${name}`)];
  };
  const MESSAGE = /message|msg|markdown|prose|assistant|bot|agent|answer|reply|response|bubble|chat/i;
  const selector = (element) => {
    const root = element.getRootNode();
    const tag = CSS.escape(element.localName);
    const nested = lineage(parent(element)).flatMap(hooks).map((outer) => `${outer} ${tag}`);
    const unique = [...hooks(element), ...nested, tag].find((option) => {
      const found = root.querySelectorAll(option);
      return found.length === 1 && found[0] === element;
    });
    const words = element.textContent.trim();
    return unique ?? (words && words.length < 40 ? `${tag}:has-text(${JSON.stringify(words)})` : (hooks(element)[0] ?? tag));
  };

  // A round button without words in a lower corner, as widgets have. It need not be a <button>.
  const cornered = (element) => {
    const { left, right, top, width, height } = element.getBoundingClientRect();
    const placed = top > 0.7 * innerHeight && (right < 0.2 * innerWidth || left > 0.8 * innerWidth);
    const pressed = (node) => node.localName === "button" || getComputedStyle(node).cursor === "pointer";
    const bare = !/\p{L}/u.test(element.textContent) && !element.closest("a[href]");
    return placed && Math.min(width, height) > 30 && bare && pressed(element) && !pressed(parent(element)) && floating(element);
  };
  const floating = (element) => lineage(element).some((outer) => getComputedStyle(outer).position === "fixed");
  const writes = (name, value) =>
    name.startsWith("data-") &&
    (/^(running|streaming|generating)$/.test(value) || (/streaming|generating/.test(name) && value === "true"));

  const tasks = {
    describe: () =>
      elements.map((element) =>
        shown(element) && (given.also === null || element.matches(given.also) || cornered(element))
          ? {
              label: label(element),
              hints: hints(element),
              around: lineage(parent(element)).slice(0, 6).map(hints).join(" "),
              tag: element.localName,
              usable: !element.disabled && !element.readOnly,
              floating: floating(element),
              cornered: cornered(element),
              personal: !!element.closest("form")?.querySelector("[type=email],[type=password],[type=tel],[name*=mail]"),
              by_input: lineage(parent(element))
                .slice(0, -1)
                .slice(0, 3)
                .some((outer) => outer.querySelector("textarea,input,[contenteditable]") && [...outer.querySelectorAll("button")].at(-1) === element),
              selector: given.name ? selector(element) : "",
            }
          : null,
      ),

    // Leaves only the `given` local storage, also if the page stores its conversation as it is left.
    forget: async () => {
      const { setItem } = Storage.prototype;
      const restore = () => {
        window.name = "";
        sessionStorage.clear();
        localStorage.clear();
        for (const { name, value } of given[location.origin] ?? []) setItem.call(localStorage, name, value);
      };
      Storage.prototype.setItem = () => {};
      try {
        restore();
      } catch (error) {
        return error.name === "SecurityError"; // The browser lets this frame store nothing.
      }
      addEventListener("pagehide", restore);
      return (await indexedDB.databases()).length === 0;
    },

    texts: () => elements.filter(shown).map((element) => text(element).trim()).filter(Boolean),

    // Whether something else, such as a banner about cookies, would get a click on it.
    covered: () =>
      elements.some((element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        const top = element.getRootNode().elementFromPoint(x + width / 2, y + height / 2);
        return top && !lineage(top).includes(element);
      }),

    // How many things say that a reply is being written, and how often one has ceased to: it may be brief.
    busy: () => {
      if (window.__tellsignCeased === undefined) {
        window.__tellsignCeased = 0;
        const ceased = ({ attributeName: name, oldValue, target }) =>
          writes(name, oldValue) && !writes(name, target.getAttribute(name));
        const observer = new MutationObserver((changes) => (window.__tellsignCeased += changes.some(ceased)));
        observer.observe(document, { subtree: true, attributeOldValue: true });
      }
      const stops = (element) => element.matches("button:enabled,[role=button]") && /(^|[^a-z])(stop|停止)/i.test(label(element));
      const signs = elements.filter(
        (element) => (stops(element) || [...element.attributes].some(({ name, value }) => writes(name, value))) && shown(element),
      );
      return [signs.length, window.__tellsignCeased];
    },

    // Each element with text, in reading order, with the selectors that might find its like again.
    blocks: () => {
      const texts = new Map(elements.filter(shown).map((element) => [element, text(element).trim()]));
      const order = new Map([...texts.keys()].map((element, index) => [element, index]));
      return [...texts].map(([element, own]) => ({
        text: element.closest(`${CONTROLS},a,details:not([open])`) ? "" : own,
        parent: order.get(lineage(parent(element)).find((outer) => order.has(outer))) ?? null,
        hooks: hooks(element),
        telling: hooks(element).filter((hook) => MESSAGE.test(hook)),
        tag: element.localName,
      }));
    },
  };
  return tasks[task]();
}
