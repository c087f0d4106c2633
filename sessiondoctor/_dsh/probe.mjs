// A plugin that runs inside the user's own dsh, on a scratch home. It reads a question a line, and answers each.
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";

export const name = "sessiondoctor-probe";
export const inject = ["agents", "agentLoop", "llm", "sessions", "sessionPersistence"];

const require = createRequire(import.meta.url);
const settings = require("./settings.json");
const OWN_PROVIDER = "deepseek-official";

// ---- Isolation. No row that is switched on needs any of this, but a later dsh may differ.

function forbid(holder, names, what) {
  for (const key of names) holder[key] = () => { throw new Error(`sessiondoctor lets dsh ${what}`); };
}
forbid(require("node:net").Socket.prototype, ["connect"], "open no socket");
forbid(require("node:net").Server.prototype, ["listen"], "open no socket");
forbid(require("node:dgram"), ["createSocket"], "open no socket");
forbid(require("node:child_process").ChildProcess.prototype, ["spawn"], "start no program");
forbid(require("node:child_process"), ["spawnSync", "execSync", "execFileSync"], "start no program");
process.report.excludeNetwork = true; // or the image library, which asks for a report, has the interfaces listed

// Every request ends here and is refused. With no reply from a model, no tool can run.
let request;
globalThis.fetch = async (resource, options) => {
  const sent = resource instanceof Request ? resource : undefined;
  if (/(completions|messages|responses)(\?|$)/.test(String(sent?.url ?? resource))) {
    const body = options?.body ?? sent?.body;
    request = typeof body === "string" ? body : await new Response(body).text();
  }
  return Response.json({ error: { message: "sessiondoctor keeps this request" } }, { status: 400 });
};

// Only a request's shape is of use, and writing out all its words would take a fifth of the time.
function abridged(value) {
  if (typeof value === "string") return value.slice(0, 200);
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(abridged);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, /id$/i.test(key) ? member : abridged(member)]));
}
const { stringify } = JSON;
JSON.stringify = (value, ...options) =>
  stringify(value?.stream === true && Array.isArray(value.messages) ? abridged(value) : value, ...options);

// dsh checks each upgrade in a new thread, whose start takes longer than the check, and which the builds on PyPI
// cannot start at all. The same script runs here instead.
let verifier;
function verifiedHere(path, workerData) {
  const worker = Object.assign(new EventEmitter(), { terminate: async () => {} });
  const parentPort = { postMessage: (value) => worker.emit("message", value), close: () => worker.emit("exit", 0) };
  const load = (name) => (name === "node:worker_threads" ? { parentPort, workerData } : createRequire(path)(name));
  verifier ??= compileFunction(readFileSync(path, "utf8"), ["require", "__filename", "__dirname"]);
  setImmediate(() => verifier(load, path, dirname(path)));
  return worker;
}
const threads = require("node:worker_threads");
const { Worker } = threads;
let upgradeScript;
threads.Worker = function (script, options) {
  if (script?.protocol !== "file:" || options?.workerData?.expectedEventCount === undefined) return new Worker(script, options);
  upgradeScript = script;
  const path = fileURLToPath(script);
  return path.endsWith(".cjs") ? verifiedHere(path, options.workerData) : new Worker(path, options);
};
syncBuiltinESMExports();

// To load the small library for its lock, a build on PyPI first unpacks all of dsh's packages. One file will do.
const { dlopen } = process;
process.dlopen = (module, path, ...flags) => {
  if (!process.pkg || !path.includes("node-addon-system")) return dlopen(module, path, ...flags);
  const copy = join(settings.scratch, `${randomUUID()}.node`);
  writeFileSync(copy, readFileSync(path));
  return dlopen(module, copy, ...flags);
};

// What dsh writes here is thrown away, so it need not wait for the disk.
const anyFile = await require("node:fs/promises").open(fileURLToPath(import.meta.url));
Object.getPrototypeOf(anyFile).sync = async () => {};
await anyFile.close();

// ---- Helpers

const explained = (error) =>
  [error?.message ?? String(error), error?.cause && explained(error.cause)].filter(Boolean).join(" <- ");

const eventsOf = (session) =>
  session.eventAt ? Array.from({ length: session.seq }, (_, seq) => session.eventAt(seq)) : session.events;

function imagesIn(value, found = new Set()) {
  if (value === null || typeof value !== "object") return found;
  if (typeof value.attachmentId === "string" && "mediaType" in value) found.add(value.attachmentId);
  else for (const member of Object.values(value)) imagesIn(member, found);
  return found;
}

async function untilRowsHaveStarted(ctx) {
  const STARTING = 1;
  const isOn = (row) => row.options.name && row.options.id !== name && !row.disabled && !row.subtree && !row.subgroup;
  for (let calm = 0; calm < 3; ) {
    await new Promise((done) => setTimeout(done, 10));
    const isBusy = [...ctx.get("loader").entries()].some((row) => isOn(row) && (row.fiber?.state ?? STARTING) === STARTING);
    calm = isBusy ? 0 : calm + 1;
  }
}

// The web app has more views than dsh's base. From 0.2.2 the base has that of the model. The doctor reports any that is
// missing, so one that cannot be added is no error.
async function addViewsOfTheWebApp(ctx) {
  for (const view of ["session-stats", "session-turn-outline"]) {
    try {
      const plugin = await ctx.get("loader").import(`@deepseek-ai/dsh-${view}`);
      await ctx.plugin(plugin.default ?? plugin);
    } catch {}
  }
  try {
    const launcher = process.pkg ? process.argv[1] : realpathSync(process.argv[1]); // on PyPI it is inside the program
    const controller = createRequire(launcher).resolve("@deepseek-ai/dsh-api-session-controller");
    const view = await import(new URL("types/model-selection-projection.js", pathToFileURL(controller)));
    if (view.installModelSelectionProjection) await ctx.inject(["sessionProjections"], view.installModelSelectionProjection);
  } catch {}
}

// The user's own providers are not here. A model that sees images stands in, so that images raise no false alarm.
async function routeFor(ctx, provider) {
  const isOwn = [null, OWN_PROVIDER, "deepseek-account"].includes(provider);
  if (!isOwn && (await ctx.llm.listModels(settings.otherRoute.provider).catch(() => [])).length) return settings.otherRoute;
  const models = await ctx.llm.listModels(OWN_PROVIDER);
  const model = models.find(({ inputModalities }) => inputModalities?.includes("image")) ?? models[0];
  return { provider: OWN_PROVIDER, model: model.id };
}

// ---- The questions. Each throws dsh's own error if dsh refuses.

let handle; // of the session that is open

const questions = {
  async start(ctx) {
    await untilRowsHaveStarted(ctx);
    await addViewsOfTheWebApp(ctx);
    return { format: (await ctx.get("loader").import("@deepseek-ai/dsh-session")).SESSION_FORMAT_VERSION };
  },

  async list(ctx) {
    return { ids: (await ctx.sessionPersistence.list()).map((entry) => (entry.header ?? entry).id) };
  },

  async open(ctx, { id, provider }) {
    handle = await ctx.agents.resume({ resumeSessionId: id, agentOptions: await routeFor(ctx, provider) });
    const rows = {};
    for (const { type } of eventsOf(handle.agent.session)) rows[type] = (rows[type] ?? 0) + 1;
    return { rows };
  },

  async views(ctx) {
    const views = ctx.get("sessionProjections")?.snapshot(handle.agent.session).values;
    return { views: Object.keys(views ?? {}), images: [...imagesIn(handle.agent.session.deriveMessages())].map((attachmentId) => ({ attachmentId })) };
  },

  async request(ctx) {
    const { agent } = handle;
    request = undefined;
    agent.followup({ id: randomUUID(), role: "user", content: [{ type: "text", text: "continue" }], source: { kind: "user" } });
    await agent.whenIdle();
    if (request !== undefined) return writeFileSync(settings.requestFile, request);
    const reason = eventsOf(agent.session).findLast((event) => event.type === "turn/end")?.data.reason;
    throw new Error(reason?.error?.message ?? `the turn ended without a request (${reason?.kind})`);
  },

  // The files are removed next, so dsh must be done with them. Up to 0.1.2 it goes on writing after `dispose`.
  async close(ctx) {
    const open = handle;
    handle = request = undefined;
    if (open === undefined) return;
    await ctx.sessions.flush(open.agent.session).catch(() => {});
    await open.dispose();
    await ctx.sessionPersistence.coordinator?.waitForRetirement?.(open.agent.session.id);
  },

  // Whether the thread starts without our help. It has nothing to check, so any other error means that it did.
  async upgrades() {
    if (upgradeScript === undefined) return { upgrades: true };
    const error = await new Promise((done) => new Worker(upgradeScript).once("error", done).once("exit", () => done()));
    return { upgrades: !/MODULE_NOT_FOUND|ENOENT/.test(error?.code) };
  },
};

// It never returns, so dsh's launcher never gets to its later steps, such as watching files.
export async function apply(ctx) {
  for await (const line of createInterface({ input: process.stdin })) {
    const question = JSON.parse(line);
    const answer = await questions[question.ask](ctx, question).catch((error) => ({ error: explained(error) }));
    await new Promise((done) => process.stdout.write(`\n${settings.mark}${JSON.stringify(answer ?? {})}\n`, done));
  }
  // The doctor has gone, perhaps killed, and the copies must not stay.
  process.chdir("/");
  rmSync(settings.scratch, { recursive: true, force: true });
  process.exit(0);
}
