// OpenClaw's memory slot, filled by the `vault` command. This file only passes requests on, and says who is asking.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";

import { isIncognito, isOwner, isTypedByAPerson } from "./speaker.js";
import { guardWorkspace, isVault, ownWorkspace, remember } from "./workspace.js";

const TOOLS = JSON.parse(readFileSync(new URL("./tools.json", import.meta.url), "utf8"));
const LIMIT = /^--(scope|shared|read-only)/;
const SPEAKERS = ["user", "assistant", "toolResult"];
const TOOL_MS = 30_000;
const HOOK_MS = 8_000;
const INDEX_MS = 6 * 3_600_000;
const FLUSH =
  "The conversation is about to be compacted. Append what is worth keeping (decisions, preferences, facts, open " +
  "work) to PATH, as short list items that stand alone. Never rewrite that file, and never save secrets. " +
  "Then reply NO_REPLY.";
// Each conversation's text in the system prompt. As with `known` in workspace.js, every copy of the plugin shares it.
const pinned = (globalThis[Symbol.for("vault-memory.pinned")] ??= new Map());

const contextIn = (reply) => reply?.hookSpecificOutput?.additionalContext;

function vaultCommand({ command = ["vault-indexer"], vault, env, flags = [] }, hostConfig) {
  const run = (args, input, timeout) =>
    new Promise((resolve, reject) => {
      const all = [...command.slice(1), ...(vault ? ["--vault", vault] : []), ...args];
      // The gateway's own folder may be some repository, which is not what a chat is about.
      const options = { timeout, cwd: vault, env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
      const child = execFile(command[0], all, options, (error, stdout, stderr) =>
        error ? reject(new Error(stderr.trim() || error.message)) : resolve(stdout),
      );
      child.stdin.on("error", () => {}).end(JSON.stringify(input ?? {}));
    });
  const flagsFor = (context) => [
    ...((context.isGuest ?? !isOwner(hostConfig(), context))
      ? [...flags.filter((flag) => !flag.startsWith("--scope")), "--shared"]
      : flags),
    ...(isIncognito(context) ? ["--read-only"] : []),
  ];
  return {
    run,
    async tool(name, args, context = {}, ...options) {
      const agent = `--agent=openclaw:${context.agentId ?? "main"}`;
      return JSON.parse(await run(["tool", name, agent, ...options, ...flagsFor(context)], args, TOOL_MS));
    },
    // Whatever goes wrong, the turn goes on without memory.
    async hook(name, context, fields) {
      const args = ["hook", "openclaw", ...flagsFor(context).filter((flag) => LIMIT.test(flag))];
      const event = { hook_event_name: name, session_id: context.sessionId, ...fields };
      return run(args, event, HOOK_MS).then(JSON.parse).catch(() => undefined);
    },
  };
}

// The flush can only write files in the workspace, so it is of use only where that is the vault.
function flushPlan(config, { cfg, nowMs = Date.now() }) {
  const defaults = cfg?.agents?.defaults;
  const wanted = defaults?.compaction?.memoryFlush;
  const isLimited = config.flags?.some((flag) => LIMIT.test(flag));
  if (wanted?.enabled === false || isLimited || !isVault(config.vault, ownWorkspace(cfg))) return null;
  const day = new Intl.DateTimeFormat("sv-SE", { timeZone: defaults?.userTimezone }).format(nowMs);
  const relativePath = `memory/${day}.md`;
  const prompt = FLUSH.replace("PATH", relativePath);
  return {
    softThresholdTokens: wanted?.softThresholdTokens ?? 4000,
    forceFlushTranscriptBytes: 2 * 1024 * 1024,
    reserveTokensFloor: defaults?.compaction?.reserveTokensFloor ?? 20_000,
    model: wanted?.model,
    prompt,
    systemPrompt: prompt,
    relativePath,
  };
}

// The messages are the whole history, and a turn that failed or stayed silent ends with no reply of its own.
function lastReply({ messages = [] }) {
  const { role, content = [] } = messages.findLast((each) => SPEAKERS.includes(each.role)) ?? {};
  if (role !== "assistant") return "";
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const text = blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n\n");
  return text.trim() === "NO_REPLY" ? "" : text;
}

function searchManager(vault, readerIn) {
  const status = async () => JSON.parse(await vault.run(["status", "--json"], null, TOOL_MS));
  return {
    search: async (query, { maxResults, minScore, sessionKey } = {}) =>
      (await vault.tool("memory_search", { query, maxResults, minScore }, readerIn(sessionKey))).results,
    readFile: ({ relPath, from, lines, sessionKey }) =>
      vault.tool("memory_get", { path: relPath, from, lines }, readerIn(sessionKey)),
    status: () => ({ backend: "builtin", provider: "vault-memory" }),
    probeEmbeddingAvailability: async () => ({ ok: (await status()).model.available }),
    probeVectorAvailability: async () => (await status()).model.available,
  };
}

function addCommands(program, vault) {
  const memory = program.command("memory").description("Search and inspect memory");
  memory
    .command("search [query]")
    .description("Search memory")
    .option("--query <text>", "The query")
    .option("--agent <id>", "Agent id")
    .option("--max-results <n>", "How many results", Number)
    .option("--min-score <n>", "The lowest score", Number)
    .option("--json", "Print JSON")
    .action(async (words, { query = words, maxResults, minScore, json }) => {
      const found = await vault.tool("memory_search", { query, maxResults, minScore }, { isGuest: false });
      const hits = found.results.map((hit) => `${hit.score.toFixed(3)} ${hit.snippet}\n\n`).join("");
      process.stdout.write(json ? `${JSON.stringify(found, null, 2)}\n` : hits || `${found.error ?? "No matches."}\n`);
    });
  const passOn = (name, description, ours, theirs) =>
    memory
      .command(name)
      .description(description)
      .option("--agent <id>", "Agent id")
      .option(`--${theirs}`)
      .option("--json", "Print JSON")
      .action(async (options) => {
        const args = [...ours(options[theirs]), ...(options.json ? ["--json"] : [])];
        process.stdout.write(await vault.run(args, null, INDEX_MS));
      });
  passOn("status", "Show the state of the index", () => ["status"], "deep");
  passOn("index", "Bring the index up to date", (force) => (force ? ["index", "--rebuild"] : ["index"]), "force");
}

export default {
  id: "vault-memory",
  name: "Vault memory",
  kind: "memory",
  register(api) {
    const config = api.pluginConfig ?? {};
    const hostConfig = () => api.runtime?.config?.current?.() ?? api.config ?? {};
    const vault = vaultCommand(config, hostConfig);
    const isLimited = config.flags?.some((flag) => /^--(scope|shared)/.test(flag));
    const workspace = guardWorkspace(api, hostConfig, config.vault, isLimited, async (event, context) => {
      if (isTypedByAPerson(context)) await vault.hook("Stop", context, { last_assistant_message: lastReply(event) });
    });

    for (const { name, description, inputSchema } of TOOLS) {
      const tool = (context) => ({
        name,
        label: name,
        description,
        parameters: inputSchema,
        async execute(_, args) {
          const { forModel, ...details } = await vault.tool(name, args, context, "--for-model");
          return { content: [{ type: "text", text: forModel ?? JSON.stringify(details) }], details };
        },
      });
      const make = (context) => {
        workspace.noteTools(context);
        return tool(context);
      };
      api.registerTool(make, { names: [name] });
    }

    api.registerMemoryCapability({
      promptBuilder: ({ availableTools }) =>
        availableTools.has("memory_search")
          ? ["## Memory", "Call memory_search before answering about past work, decisions, people or dates.", ""]
          : [],
      flushPlanResolver: (request) => flushPlan(config, request),
      runtime: {
        getMemorySearchManager: async ({ agentId }) => ({
          manager: searchManager(vault, (sessionKey) => workspace.withSpeaker({ agentId, sessionKey })),
        }),
        resolveMemoryBackendConfig: () => ({ backend: "builtin" }),
        classifyWorkspaceMemoryPaths: workspace.classify,
      },
    });

    api.on("before_prompt_build", async (event, turn) => {
      const context = workspace.withSpeaker(turn);
      // A guest may write in the owner's session, so each of the two has a text of their own.
      const key = JSON.stringify([context.sessionKey, context.sessionId, context.isGuest]);
      // OpenClaw keeps none of this in its history, so each turn starts afresh.
      const opening = await vault.hook("SessionStart", context, {
        pinned: pinned.get(key) ?? null,
        host_has: workspace.loadedFor(context),
      });
      // After a failed hook the earlier text is not sent, since a line of it may have been forgotten meanwhile.
      const system = opening?.pinned;
      remember(pinned, key, system ?? pinned.get(key));
      const prompt = event.currentUserMessage ?? event.prompt;
      const isTyped = isTypedByAPerson(context);
      const recalled = isTyped ? await vault.hook("UserPromptSubmit", context, { prompt }) : undefined;
      const forTheTurn = [contextIn(opening), contextIn(recalled)].filter(Boolean).join("\n");
      return { prependSystemContext: system || undefined, prependContext: forTheTurn || undefined };
    });
    const capture = (name) => async (event, context) => {
      await vault.hook(name, workspace.withSpeaker({ ...event, ...context }));
    };
    api.on("before_compaction", capture("PreCompact"));
    api.on("session_end", capture("SessionEnd"));

    const descriptors = [{ name: "memory", description: "Search and inspect memory", hasSubcommands: true }];
    api.registerCli(({ program }) => addCommands(program, vault), { descriptors });
  },
};
