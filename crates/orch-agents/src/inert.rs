//! The files through which a checkout can instruct an agent, or make it run a program.

/// The files and folders that a review checkout must leave out, at any depth.
///
/// Read-only modes already ignore most of them. Gemini CLI reads `GEMINI.md` whatever it is
/// told, and a command agent may be any tool at all.
pub const AGENT_CONFIG_NAMES: &[&str] = &[
    ".agents",
    ".claude",
    ".codex",
    ".env",
    ".gemini",
    ".geminiignore",
    ".mcp.json",
    ".opencode",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.local.md",
    "CLAUDE.md",
    "GEMINI.md",
    "opencode.json",
    "opencode.jsonc",
];

/// Whether `path`, as git spells it, is or lies in one of [`AGENT_CONFIG_NAMES`].
///
/// Letter case is ignored, as it is by the usual file system of macOS.
///
/// ```
/// assert!(orch_agents::is_agent_config("web/.claude/settings.json"));
/// assert!(orch_agents::is_agent_config("gemini.md"));
/// assert!(!orch_agents::is_agent_config("docs/claude/setup.md"));
/// ```
pub fn is_agent_config(path: &str) -> bool {
    path.split('/')
        .any(|part| AGENT_CONFIG_NAMES.iter().any(|name| name.eq_ignore_ascii_case(part)))
}
