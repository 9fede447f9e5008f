//! The registry of everything that takes a target. A surface's class is part of its type, so a
//! session surface cannot be handed to the resolver of agent configs.

use core::marker::PhantomData;

spelled_enum! {
    /// The namespace in which a surface resolves.
    pub enum Class {
        /// Sessions.
        Session = "session",
        /// Agent configs.
        Factory = "factory",
        /// Stored legacy references to sessions.
        Compatibility = "compatibility",
    }
}

/// Marks a surface of [`Class::Session`].
pub enum Session {}
/// Marks a surface of [`Class::Factory`].
pub enum Factory {}
/// Marks a surface of [`Class::Compatibility`].
pub enum Compatibility {}

/// What a surface can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Only what exists, and is open.
    Open,
    /// That, and closed beads.
    History,
    /// What is open, and reserved names, which it materializes.
    Materializes,
}

/// A row of the registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registration {
    /// The command or reader, as the CLI spells it where it has one.
    pub name: &'static str,
    /// Its class.
    pub class: Class,
    /// What it can act on.
    pub reach: Reach,
}

/// A registered surface of class `C`. Only this module makes them.
pub struct Surface<C> {
    /// Its row of the registry.
    pub registration: Registration,
    class: PhantomData<C>,
}

macro_rules! registry {
    ($($constant:ident: $class:ident, $reach:ident, $name:literal;)+) => {
        $(
            #[doc = concat!("`", $name, "`.")]
            pub const $constant: Surface<$class> = Surface {
                registration: Registration { name: $name, class: Class::$class, reach: Reach::$reach },
                class: PhantomData,
            };
        )+

        /// Every surface.
        pub const REGISTRY: &[Registration] = &[$($constant.registration),+];
    };
}

registry! {
    ATTACH: Session, Materializes, "session attach";
    WAKE: Session, Materializes, "session wake";
    SUSPEND: Session, Materializes, "session suspend";
    PIN: Session, Materializes, "session pin";
    NUDGE: Session, Materializes, "session nudge";
    MAIL_SEND: Session, Materializes, "mail send";
    MAIL_REPLY: Session, Materializes, "mail reply";
    SLING_SESSION: Session, Materializes, "sling";
    ASSIGN: Session, Materializes, "work assign";
    WORKFLOW_ASSIGNEE: Session, Materializes, "workflow assignee";
    BIND: Session, Materializes, "bind";
    UNBIND: Session, Open, "unbind";
    UNPIN: Session, Open, "session unpin";
    KILL: Session, Open, "session kill";
    RESET: Session, Open, "session reset";
    ALIAS: Session, Open, "session alias";
    PEEK: Session, Open, "session peek";
    DRAIN: Session, Open, "runtime drain";
    HANDOFF: Session, Open, "handoff";
    ANSWER: Session, Open, "session answer";
    CLOSE: Session, History, "session close";
    LOGS: Session, History, "session logs";
    SHOW: Session, History, "session show";
    WHY_SESSION: Session, History, "session why";
    ACTING: Session, History, "the acting session";
    MAIL_INBOX: Session, History, "mail inbox";
    MAIL_CHECK: Session, History, "mail check";
    MAIL_COUNT: Session, History, "mail count";
    OWNER_FILTER: Session, History, "work list";
    EVENTS_OF_SESSION: Session, History, "events";

    NEW: Factory, Open, "session new";
    LIST: Factory, Open, "session list";
    SLING_TEMPLATE: Factory, Open, "sling template:";
    WHY_TEMPLATE: Factory, Open, "session why template:";
    ROUTE: Factory, Open, "work route";
    EXECUTION_ROUTE: Factory, Open, "work route --execution";
    PRIME: Factory, Open, "prime";
    SCREEN: Factory, Open, "screen";
    WORKFLOW_ROUTE: Factory, Open, "workflow gc.routed_to";
    WORKFLOW_EXECUTION_ROUTE: Factory, Open, "workflow gc.execution_routed_to";
    AGENT_SUSPEND: Factory, Open, "agent suspend";
    AGENT_RESUME: Factory, Open, "agent resume";
    AGENT_RETRY: Factory, Open, "agent retry";
    PROVIDER_CREATE: Factory, Open, "provider create";
    EVENTS_OF_TEMPLATE: Factory, Open, "events";

    STORED_OWNER: Compatibility, Materializes, "stored owner";
    SLING_DIALECT: Compatibility, Materializes, "sling in Gas City's dialect";
    IMPORT: Compatibility, Open, "import";
    DOCTOR: Compatibility, Open, "doctor";
}
