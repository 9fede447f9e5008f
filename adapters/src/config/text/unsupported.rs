//! Gas City's keys for features that `gc` lacks, by table.

/// The keys of one table that are accepted and not acted on, separated by spaces.
pub(crate) struct Unsupported {
    inert: &'static str,
    unapplied: &'static str,
}

impl Unsupported {
    /// The keys that are only listed.
    pub(crate) fn inert(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.inert.split_whitespace()
    }

    /// The keys that also warn, because they would change which agents exist or how they run.
    pub(crate) fn unapplied(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.unapplied.split_whitespace()
    }
}

/// The hint for a key that is not applied.
pub(crate) fn instead_of(key: &str) -> &'static str {
    match key {
        "pool" => {
            "as in Gas City, only a patch may have this table; \
             set `min_active_sessions`, `max_active_sessions` and `scale_check`"
        }
        "password" => "set GC_STORE_PASSWORD in the environment",
        "context" => "name a kubeconfig with that current context in KUBECONFIG",
        "providers" | "rigs" => "move it to city.toml, or to the pack.toml beside it",
        _ => "`gc` does not support it; declare what it would add or change directly",
    }
}

pub(crate) const NONE: Unsupported = Unsupported { inert: "", unapplied: "" };

pub(crate) const CITY: Unsupported = Unsupported {
    inert: "beads chat_sessions convergence dolt events formulas mail service",
    unapplied: "",
};

pub(crate) const API: Unsupported = Unsupported { inert: "allow_mutations", unapplied: "" };

pub(crate) const WORKSPACE: Unsupported =
    Unsupported { inert: "install_agent_hooks session_template timezone", unapplied: "" };

pub(crate) const DAEMON: Unsupported = Unsupported {
    inert: "formula_v2 graph_workflows max_wakes_per_tick nudge_dispatcher \
            observe_paths probe_concurrency session_circuit_breaker \
            session_circuit_breaker_max_restarts session_circuit_breaker_reset_after \
            session_circuit_breaker_window start_ready_timeout tick_debounce wisp_gc_interval \
            wisp_ttl",
    unapplied: "",
};

pub(crate) const SESSION: Unsupported = Unsupported {
    inert: "acp debounce_ms display_ms nudge_lock_timeout nudge_ready_timeout \
            nudge_retry_interval remote_match socket",
    unapplied: "",
};

pub(crate) const STORE: Unsupported = Unsupported { inert: "", unapplied: "password" };

pub(crate) const K8S: Unsupported = Unsupported { inert: "prebaked", unapplied: "context" };

pub(crate) const RIG: Unsupported =
    Unsupported { inert: "default_sling_targets dolt_host dolt_port", unapplied: "" };

pub(crate) const AGENT: Unsupported = Unsupported {
    inert: "assigned_work_defer_limit hooks_installed \
            inject_assigned_skills install_agent_hooks install_agent_hooks_append \
            isolation lifecycle \
            max_session_age_jitter mcp mcp_append mouse_mode on_boot on_death session skills \
            skills_append sling_query tmux_alias upstream",
    unapplied: "pool",
};

pub(crate) const POOL: Unsupported = Unsupported { inert: "on_boot on_death", unapplied: "" };

pub(crate) const AGENT_DEFAULTS: Unsupported = Unsupported {
    inert: "allow_env_override allow_overlay inject_assigned_skills mcp \
            model skills wake_mode",
    unapplied: "",
};

/// The `[patches]` of a pack other than the city's own.
pub(crate) const PACK_PATCHES: Unsupported = Unsupported { inert: "", unapplied: "providers rigs" };

pub(crate) const PROVIDER: Unsupported = Unsupported {
    inert: "path_check permission_modes print_args supports_acp supports_hooks \
            title_model",
    unapplied: "",
};

/// The top level of a `pack.toml`.
pub(crate) const PACK_FILE: Unsupported =
    Unsupported { inert: "commands doctor formulas service", unapplied: "" };

/// Its `[pack]` table.
pub(crate) const PACK: Unsupported = Unsupported { inert: "requires_gc", unapplied: "" };

/// The top level of a formula.
pub(crate) const FORMULA: Unsupported =
    Unsupported { inert: "catalog metadata version", unapplied: "" };

/// One of its variables.
pub(crate) const VARIABLE: Unsupported = Unsupported { inert: "type", unapplied: "" };

/// The `[order]` table.
pub(crate) const ORDER: Unsupported =
    Unsupported { inert: "idempotent no_work_gate", unapplied: "" };
