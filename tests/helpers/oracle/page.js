// Runs inside dsh's web client, before its own scripts. All that web.py knows about the client's markup is here.
// Class names carry a hash that changes with each build, so only their readable part is matched.

// The client does not connect, even to loopback, while the browser thinks that it is offline.
Object.defineProperty(navigator, "onLine", { value: true });

window.oracle = (() => {
  const all = (selector) => Array.from(document.querySelectorAll(selector));
  const texts = (selector) => all(selector).map((element) => element.textContent.trim()).filter((text) => text);
  const buttons = (label) => all("button").filter((button) => label.test(button.textContent));
  const flow = (kind) => `[data-chat-flow-kind="${kind}"]`;
  const clickAll = (elements) => { elements.forEach((element) => element.click()); return elements.length; };

  // Up to 0.1.5 the markup holds no session ids, so they are read from the React components around an element.
  function prop(element, name) {
    const key = Object.keys(element).find((key) => key.startsWith("__reactFiber"));
    for (let fiber = element[key]; fiber; fiber = fiber.return) {
      if (fiber.memoizedProps?.[name]) return fiber.memoizedProps[name];
    }
  }

  const WORKSPACE_ROW = "[role=treeitem][class*=projectRow]";
  const titleOf = (row) => row.querySelector("[class$=_title]")?.textContent;
  const rowOf = (id) => all("[role=treeitem]").find((row) => !row.matches(WORKSPACE_ROW) && prop(row, "node")?.id === id);
  const crashedSlots = () => all("[data-slot-error]").map((slot) => `crashed slot: ${slot.dataset.slotError}`);
  const banners = () => texts("[class*=_openError], [role=alert]").map((text) => `banner: ${text}`);
  const earlier = () => buttons(/^Load earlier$/);

  function withoutReasoning(reply) {
    const copy = reply.cloneNode(true);
    copy.querySelectorAll("[data-variant=think]").forEach((reasoning) => reasoning.remove());
    return copy.textContent.trim();
  }

  return {
    hasSidebar: () => all("[role=tree]").length > 0,
    // Once its lists have arrived, the client opens a new chat, unless it has no workspace for one.
    hasStarted: () =>
      all("[role=treeitem][aria-selected=true]").length > 0 ||
      all(WORKSPACE_ROW).some((row) => prop(row, "workspaceReady") && prop(row, "workspaces").length === 0),
    dismissNotice: () => clickAll(buttons(/^Continue$/).filter((button) => button.closest("[role=dialog]"))),
    unfoldSidebar: () => clickAll([...all(`${WORKSPACE_ROW}[aria-expanded=false]`), ...buttons(/^Show \d+ more/)]),

    sidebar() {
      const sessions = {};
      let workspace;
      for (const row of all("[role=treeitem]")) {
        if (row.matches(WORKSPACE_ROW)) workspace = titleOf(row);
        else if (prop(row, "node")) sessions[prop(row, "node").id] = { workspace, title: titleOf(row) };
      }
      return sessions;
    },

    open: (id) => clickAll([rowOf(id)].filter(Boolean)),
    isSelected: (id) => rowOf(id)?.ariaSelected === "true",
    isDrawn: () => all("[data-chat-flow-kind]").length + banners().length + crashedSlots().length > 0,
    loadEarlier: () => clickAll(earlier()),
    // The picture that a tool has read is only fetched when its row is unfolded.
    unfoldImages: () => clickAll(all("[data-tool=read_image] [aria-expanded=false]")),
    endedTurns: () => all(`${flow("turn-tail")}, ${flow("turn-error")}`).length,

    isLoading: () =>
      texts("[class*=_hint], button:disabled, [class*=_frame] > [class*=_loading]").some((text) => /^Loading/.test(text)) ||
      all("[data-chat-flow-kind] img").some((image) => !image.complete),

    // The to-dos and the goal stand above the composer, folded.
    unfoldPanels: () => clickAll(all("[data-testid=todo-panel] [aria-expanded=false]")),
    panels: () => texts("[data-testid=todo-panel], [data-goal-bar]").join("\n"),

    chat: () => ({
      prompts: texts(`${flow("user")} [class*=_bubble], ${flow("steering")} [class*=_bubble]`),
      replies: all(flow("assistant-step")).map(withoutReasoning).filter((text) => text),
      tools: all(flow("tool-call")).length,
      boxes: all(`${flow("assistant-step")} pre`).length,
      images: all("[data-chat-flow-kind] button[data-variant] > img").filter((image) => image.naturalWidth > 0).length,
      trouble: [
        ...banners(),
        ...crashedSlots(),
        ...(all("[data-chat-flow-kind]").length ? [] : ["the chat is blank"]),
        ...(earlier().length ? ["earlier messages do not load"] : []),
      ],
    }),
  };
})();
