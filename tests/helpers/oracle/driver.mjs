// A dsh plugin that runs a list of jobs inside the real runtime and writes one JSON line per job.
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";

export const name = "oracle-driver";
export const inject = ["agents", "sessions", "sessionPersistence"];

const plan = JSON.parse(readFileSync(process.env.ORACLE_PLAN, "utf8"));

// dsh verifies each migration in a new thread, whose start takes ten times as long as the work. This runs the very
// same script in the present thread, and compiles it once.
const verifiers = new Map();
function inThisThread(path, workerData) {
  const worker = Object.assign(new EventEmitter(), { terminate: async () => {} });
  const parentPort = { postMessage: (value) => worker.emit("message", structuredClone(value)), close: () => worker.emit("exit", 0) };
  const load = (name) => (name === "node:worker_threads" ? { parentPort, workerData } : createRequire(path)(name));
  if (!verifiers.has(path)) verifiers.set(path, compileFunction(readFileSync(path, "utf8"), ["require", "__filename", "__dirname"]));
  setImmediate(() => verifiers.get(path)(load, path, dirname(path)));
  return worker;
}

// The PyPI builds cannot start that verifier from a URL, so they resume no older log. A path lets it run to the end.
const threads = createRequire(import.meta.url)("node:worker_threads");
const { Worker } = threads;
threads.Worker = function (entry, options) {
  const path = entry.protocol === "file:" ? fileURLToPath(entry) : entry;
  const isVerifier = options?.workerData?.expectedEventCount !== undefined;
  return isVerifier && !plan.is_timed ? inThisThread(path, options.workerData) : new Worker(path, options);
};
syncBuiltinESMExports();

// Before it loads the library for its lock, a build on PyPI compares all of dsh's packages with an unpacked copy.
const { dlopen } = process;
process.dlopen = (module, path, ...flags) => {
  if (plan.is_timed || !path.includes("node-addon-system")) return dlopen(module, path, ...flags);
  const copy = `${plan.out}.${randomUUID()}.node`;
  writeFileSync(copy, readFileSync(path));
  return dlopen(module, copy, ...flags);
};

const optionsFor = (route) => ({ provider: "deepseek-official", model: plan.model, ...route });
const report = (row) => appendFileSync(plan.out, JSON.stringify(row) + "\n");
const explain = (error) => [error?.message ?? String(error), error?.cause && explain(error.cause)].filter(Boolean).join(" <- ");
const eventsFrom = (session, first) => Array.from({ length: session.seq - first }, (_, i) => session.eventAt(first + i));
const ofType = (events, type) => events.filter((event) => event.type === type);

// A request does not say which step it belongs to, so the provider is told beforehand.
const beginStep = (step) => fetch(`${plan.provider}/step`, { method: "POST", body: JSON.stringify(step) }).then((answer) => answer.json());
const lastRequest = () => fetch(`${plan.provider}/last-request`).then((answer) => answer.json());

async function runCommand(ctx, agent, line) {
  return (await ctx.get("commands").execute(agent, line, [], new AbortController().signal))?.result;
}

async function say(ctx, agent, text) {
  const first = agent.session.seq;
  agent.followup({ id: randomUUID(), role: "user", content: [{ type: "text", text }], source: { kind: "user" } });
  await agent.whenIdle();
  await ctx.sessions.flush(agent.session);
  return eventsFrom(agent.session, first).findLast((event) => event.type === "turn/end")?.data.reason;
}

// Two copies of dsh-tools make this symbol lookup miss; hiding the symbol causes the same crash.
async function withBrokenScheduler(ctx, run) {
  const tools = ctx.get("tools")[Symbol.for("cordis.original")];
  const key = Object.getOwnPropertySymbols(tools).find((s) => s.description.endsWith("tools.scheduler"));
  const scheduler = tools[key];
  tools[key] = undefined;
  try { return await run(); } finally { tools[key] = scheduler; }
}

// Up to 0.1.5 the web app cuts a fork just before the next turn starts, when that turn's prompt is already queued.
async function fork(ctx, parent, { fork: sessionId, turn }, agentOptions) {
  const events = eventsFrom(parent.session, 0);
  const nextTurn = ofType(events, "turn/start").find((start) => start.data.turn > turn);
  const seed = events.slice(0, nextTurn ? nextTurn.seq : events.findLastIndex((event) => event.type === "turn/end") + 1);
  const meta = { cwd: parent.session.header.cwd, parentSession: parent.session.id, isSeeded: true };
  return ctx.agents.create({ sessionId, seed, inheritedEventCount: seed.length, meta, agentOptions });
}

const textOf = (message) => message.content.map((block) => block.text ?? "").join("");
const whyEnded = (reason) => reason?.error?.message ?? JSON.stringify(reason ?? "no turn ended");

// What went wrong in one step of a probe, if anything. A queued prompt can make it run more than one turn.
async function tryStep(ctx, agent, step) {
  const first = agent.session.seq;
  if (step.command) {
    const result = await runCommand(ctx, agent, step.command);
    await agent.whenIdle();
    if (result?.kind !== "success") return `${step.command}: ${result?.text ?? "no such command"}`;
  } else {
    const reason = await say(ctx, agent, step.say);
    if (reason?.kind !== "completed") return whyEnded(reason);
  }
  const events = eventsFrom(agent.session, first);
  for (const { data } of ofType(events, "turn/end")) {
    if (data.reason.kind !== "completed") return whyEnded(data.reason);
  }
  for (const { data, surfaceOp } of ofType(events, "tool/result")) {
    const result = data.message.role === "tool" ? data.message : data.message.content[0]; // wrapped before v4
    // Pruning writes an old result again, as a replacement. That is no new failure.
    if (result.isError && surfaceOp === "append") return `tool error: ${textOf(result)}`;
  }
}

async function runProbe(ctx, agent, { rules, steps = [{ say: "continue" }], keep_request }) {
  const first = agent.session.seq;
  const view = structuredClone(agent.session.deriveMessages());
  let error, request;
  for (const step of steps) {
    await beginStep({ rules, replies: step.replies ?? [] });
    error = await tryStep(ctx, agent, step).catch(explain);
    if (keep_request) request = (await lastRequest()) ?? request ?? null;
    if (error !== undefined) break;
  }
  const messages = ofType(eventsFrom(agent.session, first), "user/message").map((event) => event.data);
  const prompts_run = messages.filter((message) => message.source?.kind === "user").map(textOf);
  return { stage: error === undefined ? "continued" : "stuck", error, view, prompts_run, request };
}

// Closing a session, as an orderly exit does, cancels its queue. A fork that was cut at a turn must keep it.
let forkLeftOpen = false;

let typedAnswer; // to each question that the model asks in this step

const jobs = {
  async list(ctx) {
    return { listed: (await ctx.sessionPersistence.list()).length };
  },

  async load(ctx, { id }) {
    const store = ctx.sessionPersistence;
    const started = performance.now();
    if (store.open) {
      const handle = await store.open(id, "read");
      try { await handle.read(); } finally { await handle.close(); }
    } else await store.inspect(id);
    return { stage: "loaded", seconds: (performance.now() - started) / 1000 };
  },

  // As when a user opens its chat.
  async open(ctx, { id }) {
    const started = performance.now();
    const handle = await ctx.agents.resume({ resumeSessionId: id, agentOptions: optionsFor() });
    ctx.get("sessionProjections").snapshot(handle.agent.session);
    await handle.dispose();
    return { stage: "opened", seconds: (performance.now() - started) / 1000 };
  },

  async migrate(ctx, { id }) {
    await (await ctx.sessionPersistence.open(id, "write")).close();
    return { stage: "migrated" };
  },

  // What the web client asks for before it opens a chat, and what the search takes from each row.
  async views(ctx, { id }) {
    const { buildSessionEventSearchDocuments } = await ctx.get("loader").import("@deepseek-ai/dsh-session-query");
    const handle = await ctx.agents.resume({ resumeSessionId: id, agentOptions: optionsFor() });
    const { session } = handle.agent;
    try {
      const views = Object.keys(ctx.get("sessionProjections").snapshot(session).values);
      buildSessionEventSearchDocuments(id, eventsFrom(session, 0));
      return { stage: "viewed", views };
    } catch (error) {
      return { stage: "not viewed", error: explain(error) };
    } finally { await handle.dispose(); }
  },

  // With `history`, the answer holds the messages that the model sees once the turn has run.
  async continue(ctx, { id, history, probe }) {
    await beginStep({}); // the rules of the job before must not apply
    const handle = await ctx.agents.resume({ resumeSessionId: id, agentOptions: optionsFor(probe?.route) });
    try {
      if (probe) return await runProbe(ctx, handle.agent, probe);
      const reason = await say(ctx, handle.agent, "continue");
      const messages = history ? handle.agent.session.deriveMessages() : undefined;
      if (reason?.kind === "completed") return { stage: "continued", messages };
      return { stage: "stuck", error: whyEnded(reason) };
    } finally { await handle.dispose(); }
  },

  async record(ctx, { id, resume, route, rules, hide, steps }) {
    const agentOptions = optionsFor(route);
    const handles = [await (resume
      ? ctx.agents.resume({ resumeSessionId: id, agentOptions })
      : ctx.agents.create({ sessionId: id, meta: { cwd: process.cwd() }, agentOptions }))];
    const show = hide ? handles[0].agent.ctx.get("tools").restrict({ deny: hide }) : undefined;
    const outcomes = [];
    for (const step of steps) {
      const { agent } = handles.at(-1);
      await beginStep({ rules: step.rules ?? rules });
      typedAnswer = step.answer;
      if (step.fork) handles.push(await fork(ctx, agent, step, agentOptions));
      else if (step.show) show();
      else if (step.command) outcomes.push(await runCommand(ctx, agent, step.command));
      else if (step.break_scheduler) outcomes.push(await withBrokenScheduler(ctx, () => say(ctx, agent, step.say)));
      else {
        if (step.kill_after_ms) setTimeout(() => process.kill(process.pid, "SIGKILL"), step.kill_after_ms);
        if (step.cancel_after_ms) setTimeout(() => agent.cancel({ kind: "user" }), step.cancel_after_ms);
        outcomes.push(await say(ctx, agent, step.say));
      }
      if (step.hold_ms) await new Promise((done) => setTimeout(done, step.hold_ms));
    }
    for (const handle of handles) {
      await ctx.sessions.flush(handle.agent.session);
      if (steps.some((step) => step.turn && step.fork === handle.agent.session.id)) forkLeftOpen = true;
      else await handle.dispose();
    }
    return { stage: "recorded", outcomes };
  },
};

export function apply(ctx) {
  (async () => {
    await ctx.get("loader")?.await();
    ctx.on("user-questions/request", ({ questions }, next) =>
      typedAnswer ? { answers: questions.map(({ id }) => ({ id, selected: [], custom: typedAnswer })) } : next());
    for (const job of plan.jobs) {
      const outcome = await jobs[job.op](ctx, job).catch((error) => ({ stage: "refused", error: explain(error) }));
      report({ op: job.op, id: job.id, ...outcome });
    }
    if (forkLeftOpen) process.exit(0);
    ctx.get("appExit")(0);
  })();
}
