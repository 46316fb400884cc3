// Where the vault is OpenClaw's workspace, OpenClaw itself loads and writes its files. This keeps that to the owner.
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { isOwner, ownAgent } from "./speaker.js";

const MEMORY_FILES = ["MEMORY.md", "USER.md"];
const HIDDEN_SESSION = /:internal-session-effects:/;
const KEPT_SESSIONS = 2000;

export function ownWorkspace(config) {
  const { list = [], entries = {}, defaults } = config?.agents ?? {};
  const id = ownAgent(config ?? {});
  const { OPENCLAW_WORKSPACE_DIR: named, OPENCLAW_STATE_DIR: state, OPENCLAW_HOME: home } = process.env;
  const profile = (process.env.OPENCLAW_PROFILE ?? "default").replace(/^default$/i, "");
  const usual = join(state || join(home || homedir(), profile ? `.openclaw-${profile}` : ".openclaw"), "workspace");
  return (entries[id] ?? list.find((agent) => agent.id === id))?.workspace ?? defaults?.workspace ?? (named || usual);
}

export function isVault(vault, folder) {
  try {
    return realpathSync(folder.replace(/^~(?=\/)/, homedir())) === vault;
  } catch {
    return false;
  }
}

export function remember(map, key, value) {
  map.delete(key);
  map.set(key, value);
  if (map.size > KEPT_SESSIONS) map.delete(map.keys().next().value);
}

// A person's message has no id when it comes from the command line, so a turn is known by its reply.
const repliesIn = ({ messages = [] }) =>
  messages
    .filter(({ role, timestamp }) => role === "assistant" && timestamp)
    .map(({ timestamp, responseId }) => `${timestamp}:${responseId}`);

// OpenClaw loads a plugin several times in one process, and a turn's hooks may reach different copies.
const known = (globalThis[Symbol.for("vault-memory.turns")] ??= {
  speakers: new Map(),
  replies: new Map(),
  writers: new Map(),
  loaded: new Map(),
});

// `afterOwnersTurn` is called from here, since who spoke is forgotten when the turn ends.
export function guardWorkspace(api, hostConfig, vault, isLimited, afterOwnersTurn = () => {}) {
  const { speakers, replies, writers, loaded } = known;
  const isGuests = (context) => {
    const { start = context, isAdmin, isRefused } = speakers.get(context.sessionKey) ?? {};
    return Boolean(isRefused) || ![start, context].every((each) => isOwner(hostConfig(), { ...each, isAdmin }));
  };

  api.on("before_model_resolve", (_, context) => {
    remember(speakers, context.sessionKey, { start: context });
  });

  api.on("agent_end", (event, context) => {
    if (HIDDEN_SESSION.test(context.sessionKey ?? "")) return;
    const id = repliesIn(event).at(-1);
    const isOwners = !isGuests(context);
    if (id) remember(replies, id, isOwners && replies.get(id) !== false);
    speakers.delete(context.sessionKey);
    if (isOwners) return afterOwnersTurn(event, { ...context, isGuest: false });
  });

  // A flush runs in a hidden session that names no chat and no sender. Only the replies in it show whose it is.
  api.on("before_prompt_build", (event, { sessionKey, trigger, workspaceDir }) => {
    if (!HIDDEN_SESSION.test(sessionKey ?? "")) return;
    const heard = repliesIn(event).map((id) => replies.get(id));
    const isOwners = heard.includes(true) && !heard.includes(false);
    const isElsewhere = Boolean(workspaceDir) && !isVault(vault, workspaceDir);
    remember(writers, sessionKey, trigger !== "memory" || isElsewhere || isOwners);
  });

  api.registerHook(
    "agent:bootstrap",
    ({ context }) => {
      if (!isVault(vault, context.workspaceDir)) return;
      const start = speakers.get(context.sessionKey)?.start;
      const mayLoad = !isLimited && start && !isGuests(start);
      const files = context.bootstrapFiles;
      if (!mayLoad) files.splice(0, files.length, ...files.filter((file) => !MEMORY_FILES.includes(file.name)));
      const names = files.filter((file) => !file.missing).map((file) => file.name);
      remember(loaded, context.sessionKey, MEMORY_FILES.filter((name) => names.includes(name)));
    },
    { name: "vault-memory-bootstrap", description: "Keeps MEMORY.md and USER.md from others" },
  );

  api.on("before_tool_call", ({ toolName }, { sessionKey }) => {
    const isFlush = toolName === "write" && HIDDEN_SESSION.test(sessionKey ?? "");
    if (isFlush && writers.get(sessionKey) !== true && isVault(vault, ownWorkspace(hostConfig()))) {
      return { block: true, blockReason: "Only the owner's conversations are saved to memory. Reply NO_REPLY." };
    }
  });

  return {
    isGuests,
    withSpeaker: (context) => ({ ...context, isGuest: isGuests(context) }),
    // Only the tools are told whether someone in the web chat is an admin, and they are made before the prompt is.
    noteTools(context) {
      const turn = speakers.get(context.sessionKey);
      const isRefused = turn?.isRefused || !isOwner(hostConfig(), context);
      remember(speakers, context.sessionKey, { ...turn, isRefused, isAdmin: context.senderIsOwner === true });
    },
    loadedFor: ({ sessionKey }) => loaded.get(sessionKey) ?? [],
    // With internal hooks off, nothing could keep the vault's files from a guest. Our own context then has them.
    classify: async ({ cfg, workspaceDir, relativePaths }) => {
      const isUnguarded = cfg?.hooks?.internal?.enabled === false && isVault(vault, workspaceDir);
      return relativePaths.map((relativePath) => ({ relativePath, originClass: isUnguarded ? "untrusted" : "agent" }));
    },
  };
}
